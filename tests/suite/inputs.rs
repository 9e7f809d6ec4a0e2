//! The action's inputs as people type them.

use std::time::Duration;

use secrecy::ExposeSecret;
use sluiceway::action::inputs::{Inputs, Mode};

fn read(given: &[(&str, &str)]) -> Result<Inputs, String> {
    Inputs::read(|name| given.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()))
        .map_err(|error| error.to_string())
}

#[test]
fn empty_inputs_mean_their_defaults() {
    let inputs = Inputs::read(|_| Some(" \n".to_owned())).unwrap();
    assert_eq!((inputs.mode, inputs.dry_run, inputs.options.install_dependencies), (Mode::Auto, false, true));
    assert_eq!(
        (inputs.options.preview_timeout, inputs.options.lock_timeout),
        (Duration::from_mins(10), Duration::from_mins(5))
    );
    assert!((1..=8).contains(&inputs.concurrency) && inputs.key.is_none() && inputs.scope.holds("any"));
    assert_eq!(inputs.result_file.to_str(), Some(".sluiceway/result.json"));
}

#[test]
fn letter_case_and_stray_white_space_do_not_matter() {
    let given = [
        ("mode", " Deploy\r\n"),
        ("dry-run", "True "),
        ("pulumi-install", "NO"),
        ("shard", " 2 / 8 "),
        ("github-token", "t\n"),
        ("deploy-branch", "refs/heads/prod"),
        ("preview-timeout", "0.5"),
        ("stack", "`a b`"),
        ("hash", " `0123456789ABCDEF` "),
    ];
    let inputs = read(&given).unwrap();
    assert_eq!((inputs.mode, inputs.dry_run, inputs.options.install_dependencies), (Mode::Deploy, true, false));
    assert_eq!((inputs.shard.unwrap().to_string(), inputs.token.unwrap().expose_secret()), ("2/8".to_owned(), "t"));
    assert_eq!(
        (inputs.deploy_branch.as_deref(), inputs.options.preview_timeout),
        (Some("prod"), Duration::from_secs(30))
    );
    assert_eq!(inputs.confirmed.map(|(id, code)| format!("{id} {code}")).unwrap(), "a b 0123456789abcdef");
}

#[test]
fn a_list_may_have_lines_commas_or_yamls_own_marks() {
    for text in [
        "aws/**\ngcp/{a,b}:*",
        "aws/**\r\n\r\n  gcp/{a,b}:*\r\n",
        "aws/**, gcp/{a,b}:*,",
        "- aws/**\n- 'gcp/{a,b}:*'",
        "[\"aws/**\", \"gcp/{a,b}:*\"]",
        "# ours\n./aws/** # all\ngcp/{a,b}:*",
    ] {
        assert_eq!(
            read(&[("scope", "x"), ("stacks", text)]).unwrap().scope.stacks.patterns(),
            ["aws/**", "gcp/{a,b}:*"],
            "{text:?}"
        );
    }
    for text in ["terraform@1.14.9 aws-cli", "terraform@1.14.9,aws-cli", "terraform@1.14.9\r\n  aws-cli\n"] {
        assert_eq!(read(&[("tools", text)]).unwrap().options.packages, ["terraform@1.14.9", "aws-cli"]);
    }
}

#[test]
fn all_wrong_inputs_are_named_at_once() {
    let given = [
        ("mode", "previw"),
        ("dry-run", "ture"),
        ("concurrency", "0"),
        ("shard", "0/8"),
        ("stacks", "a/**"),
        ("tools", "--force"),
        ("preview-timeout", "NaN"),
        ("hash", "abc"),
        ("shard-results", "x"),
    ];
    insta::assert_snapshot!(read(&given).unwrap_err(), @r"
    The `mode` input is `previw`, and must be one of `auto`, `preview`, `deploy`, `check`, `drift`, `report`, `resume`, `triage`. Did you mean `preview`?
    The `stacks` input needs a `scope`, so that this step has a comment and records of its own. Add one, such as `scope: aws`.
    The `concurrency` input is `0`, and must be a whole number from 1 to 256.
    The `preview-timeout` input is `NaN`, and must be a number of minutes, such as `10`.
    The `tools` input is `--force`, and must be names such as `terraform@1.14.9 aws-cli`.
    The `dry-run` input is `ture`, and must be `true` or `false`.
    The `stack` and `hash` inputs go together. Give both or neither.
    The `hash` input is `abc`, and must be a stack's hash, as in `b07e44c19a3d5f20-91c2e07ab45d3f68`, or its first half.
    The `shard` input is `0/8`, and must be a share such as `2/8`, counted from 1.
    `mode: report` and the `shard-results` input go together. Set both or neither.
    ");
}
