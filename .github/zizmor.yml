rules:
  unpinned-uses:
    config:
      # GitHub's own actions, ours, and the cloud logins of the manual go by tag. Any other needs a commit hash.
      policies:
        actions/*: ref-pin
        sluiceway/*: ref-pin
        aws-actions/configure-aws-credentials: ref-pin
        google-github-actions/auth: ref-pin
        "*": hash-pin
