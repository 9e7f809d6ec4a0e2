rules:
  unpinned-uses:
    config:
      # GitHub's own actions, ours, and the cloud logins and the chat step of the manual go by tag. Any other needs a commit hash.
      policies:
        actions/*: ref-pin
        sluiceway/*: ref-pin
        aws-actions/configure-aws-credentials: ref-pin
        google-github-actions/auth: ref-pin
        slackapi/slack-github-action: ref-pin
        "*": hash-pin
  # The manual's jobs name no environment on purpose. Naming one takes the branch out of the job's OIDC subject,
  # and until that environment has a branch rule, any pull request could get the deploy job's credentials.
  secrets-outside-env:
    disable: true
