//! Which files outside its directory a stack's code refers to, so that a change to them previews the stack.

use crate::{
    coverage::assert_warns,
    helpers::open,
    layouts::{Layout, s3},
};

#[test]
fn a_plain_path_to_a_neighbour_counts_although_scan_only_leaves_it_out() {
    let code = r#"
        variable "script" { default = "../scripts/boot.sh" }
        resource "archive_file" "a" { source_dir = "../src/" }
        resource "helm_release" "a" { values = ["../charts/${var.env}.yaml"] }
        module "m" { source = "../modules/m" }
        locals { all = fileset("../policies", "*.json") }
        locals { built = [format("%s/../built/a", path.module), join("/", [path.module, "..", "built", "b"])] }
        locals { root = "../" }"#;
    let read = ["scripts/boot.sh", "src/main.py", "charts/qa.yaml", "keys/ci.pub", "built/a", "built/b"];
    let unread = ["charts/notes.txt", "policies/notes.txt", "scripts/other.sh", "lambda/index.js"];
    let mut files = Vec::from_iter(read.iter().chain(&unread).map(|file| (*file, String::new())));
    files.extend([("infra/main.tf", s3("infra") + code), ("modules/m/main.tf", String::new())]);
    files.push(("infra/terraform.tfvars", "keys = [\"../keys/ci.pub\"]".to_owned()));
    let layout = Layout::of(&files);
    assert!(layout.config().contains("only:"));
    read.iter().for_each(|file| assert_eq!(layout.claimed_by(&format!("echo >>{file}")), "infra", "{file}"));
    unread.iter().for_each(|file| assert_eq!(layout.claimed_by(&format!("echo >>{file}")), "", "{file}"));

    let programs = [("__main__.py", "pulumi.FileArchive('../lambda')"), ("Main.yaml", "fn::fileArchive: ../lambda\n")];
    for (name, text) in programs {
        let layout = Layout::of(&[
            ("sluiceway.yaml", "scan: {only: web}"),
            ("web/Pulumi.yaml", "name: web"),
            ("web/Pulumi.prod.yaml", ""),
            (&format!("web/{name}"), text),
            ("lambda/index.js", ""),
        ]);
        assert_eq!(layout.claimed_by("echo >>lambda/index.js"), "web:prod", "{name}");
    }
}

#[test]
fn a_path_that_starts_with_the_way_to_the_root_is_followed_through_locals_and_variables() {
    let code = r#"
        locals { root = "../.." }
        resource "helm_release" "a" { chart = "${local.root}/charts/a" }
        module "m" {
          source = "../m"
          root   = "${path.root}/../.."
        }"#;
    let module = r#"
        variable "root" {}
        locals { all = [file("${var.root}/config/${var.env}.yaml"), fileset("${var.root}/rules", "*.json")] }
        resource "archive_file" "a" { source_dir = "${var.root}/functions/a" }"#;
    let read = ["charts/a/Chart.yaml", "config/prod.yaml", "rules/a.json", "functions/a/main.py"];
    let unread = ["charts/b/Chart.yaml", "config/notes.txt", "functions/b/main.py"];
    let mut files = Vec::from_iter(read.iter().chain(&unread).map(|file| (*file, String::new())));
    files.extend([("infra/app/main.tf", s3("app") + code), ("infra/m/main.tf", module.to_owned())]);
    let layout = Layout::of(&files);
    read.iter().for_each(|file| assert_eq!(layout.claimed_by(&format!("echo >>{file}")), "infra/app", "{file}"));
    unread.iter().for_each(|file| assert_eq!(layout.claimed_by(&format!("echo >>{file}")), "", "{file}"));
}

#[test]
fn a_path_with_wildcards_refers_to_the_files_that_fit_it() {
    let code = r#"
        data "kubectl_path_documents" "a" { pattern = "../../manifests/*.yaml" }
        data "kubectl_filename_list" "b" { pattern = "${path.module}/../../crds/**/*.{yml,yaml}" }"#;
    let layout = Layout::of(&[
        ("infra/app/main.tf", s3("app") + code),
        ("infra/unit/main.tf", s3("unit")),
        ("infra/unit/terragrunt.hcl", "inputs = { rules = \"../../rules/*.json\" }".to_owned()),
        ("infra/site/Pulumi.yaml", "name: site\nruntime: python".to_owned()),
        ("infra/site/Pulumi.dev.yaml", String::new()),
        ("infra/site/__main__.py", "ConfigGroup('a', files=['../../k8s/*.yaml'])".to_owned()),
        ("manifests/a.yaml", String::new()),
        ("crds/v1/a.yml", String::new()),
        ("rules/a.json", String::new()),
        ("k8s/a.yaml", String::new()),
    ]);
    let claimed_by = |file: &str| layout.claimed_by(&format!("echo >>{file}"));
    assert_eq!(
        ["manifests/a.yaml", "crds/v1/a.yml", "rules/a.json"].map(claimed_by),
        ["infra/app", "infra/app", "infra/unit"]
    );
    assert!(claimed_by("k8s/a.yaml").contains("infra/site:dev"));
    // A file that fits no pattern claims no stack, so every stack is previewed.
    assert_eq!(claimed_by("manifests/notes.txt"), "infra/app infra/site:dev infra/unit");
}

#[test]
fn a_pulumi_program_refers_to_the_paths_that_it_builds_from_a_directory_above_it() {
    let python = r#"
import sys
ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT))
from shared.tags import TAGS
import naming
a = open(ROOT / "config" / "app.json", "r")
b = ROOT / "charts" / f"{stack}.yaml"
c = open(f"../../policies/{stack}.json")
Bucket("site")"#;
    let script = r#"
const a = path.join(__dirname, "..", "..", "config", "web.json");
const b = readFileSync(`${__dirname}/../../sql/init.sql`, "utf8");
import { x } from "../../lib/x";"#;
    let mut files = vec![("infra/py/__main__.py".to_owned(), python), ("infra/ts/index.ts".to_owned(), script)];
    // This program never leaves its directory, so the path is not the repository's file.
    files.push(("infra/own/__main__.py".to_owned(), "open('config/app.json')"));
    for (dir, project) in [("py", "name: py"), ("ts", "name: ts"), ("own", "name: own")] {
        files.extend([(format!("infra/{dir}/Pulumi.yaml"), project), (format!("infra/{dir}/Pulumi.dev.yaml"), "")]);
    }
    let of_python = ["shared/tags.py", "infra/naming.py", "config/app.json", "charts/dev.yaml", "policies/dev.json"];
    let (of_script, of_neither) = (["config/web.json", "sql/init.sql", "lib/x.ts"], ["site/a.html", "lib/y.ts"]);
    files.extend(of_python.iter().chain(&of_script).chain(&of_neither).map(|file| (file.to_string(), "")));
    files.push(("sluiceway.yaml".to_owned(), "scan: {only: ['infra/*/**']}"));
    let layout = Layout::of(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), *text))));
    for (files, stack) in [(&of_python[..], "infra/py:dev"), (&of_script, "infra/ts:dev"), (&of_neither, "")] {
        files.iter().for_each(|file| assert_eq!(layout.claimed_by(&format!("echo >>{file}")), stack, "{file}"));
    }
}

#[test]
fn a_pulumi_program_refers_to_what_it_imports_by_an_alias() {
    let base = r#"{
  // "paths": {"@old/*": ["old/*"]},
  "compilerOptions": {
    "baseUrl": "libs", /* Where "paths" start. */
    "paths": {"@org/net": ["net/src/index.ts"], "@org/unused": ["unused.ts"],
      "@shared/*": [
        "shared/*", // The first that exists wins.
      ],
    },
  },
}"#;
    let layout = Layout::of(&[
        ("infra/app/Pulumi.yaml", "name: app"),
        ("infra/app/Pulumi.dev.yaml", ""),
        (
            "infra/app/index.ts",
            "import '@shared/tags';\nimport { a } from \"@org/net\";\nimport '@old/a';\nimport 'db';",
        ),
        ("infra/app/tsconfig.json", "{\"extends\": \"../../tsconfig.base\"}"),
        ("tsconfig.base.json", base),
        ("libs/shared/tags.ts", "import './names';"),
        ("libs/shared/names.ts", ""),
        ("libs/net/src/index.ts", ""),
        ("libs/db.ts", ""),
        ("libs/unused.ts", ""),
        ("libs/old/a.ts", ""),
        ("sluiceway.yaml", "scan: {only: ['infra/**']}"),
    ]);
    let claimed_by = |file: &str| layout.claimed_by(&format!("echo >>{file}"));
    for file in ["tsconfig.base.json", "libs/shared/tags.ts", "libs/shared/names.ts", "libs/net/src/index.ts"] {
        assert_eq!(claimed_by(file), "infra/app:dev", "{file}");
    }
    assert_eq!(["libs/db.ts", "libs/unused.ts", "libs/old/a.ts"].map(claimed_by), ["infra/app:dev", "", ""]);
}

#[test]
fn a_package_in_an_included_list_of_requirements_is_found_from_the_project() {
    let layout = Layout::of(&[
        ("infra/app/Pulumi.yaml", "name: app\nruntime: python"),
        ("infra/app/Pulumi.dev.yaml", ""),
        ("infra/app/requirements.txt", "-r ../../base.txt"),
        ("base.txt", "-e ../../libs/common"),
        ("libs/common/tags.py", ""),
        ("sluiceway.yaml", "scan: {only: ['infra/**']}"),
    ]);
    assert_eq!(layout.claimed_by("echo >>libs/common/tags.py"), "infra/app:dev");
}

#[test]
fn an_absolute_path_inside_another_is_no_file_of_a_unit() {
    let file = "${get_terragrunt_dir()}/${find_in_parent_folders(\"env.tfvars\")}";
    let unit = format!("terraform {{\n  extra_arguments \"a\" {{\n    optional_var_files = [\"{file}\"]\n  }}\n}}");
    let layout = Layout::of(&[("live/app/terragrunt.hcl", unit.as_str()), ("live/env.tfvars", "")]);
    let project = open(layout.0.path()).unwrap();
    let paths = &project.catalog.stacks()[0].reads.paths;
    assert!(!paths.iter().any(|path| path.contains("env.tfvars")), "{paths:?}");
}

#[test]
fn the_warning_of_a_unit_that_cannot_be_followed_names_the_files_that_are_left_out() {
    let unit = "inputs = { root = get_repo_root() }";
    let layout = Layout::of(&[("live/app/terragrunt.hcl", unit), ("site/a.html", "")]);
    assert_warns(&layout, "any changed file previews it, unless `scan.only` or `scan.unrelated` leaves that file out");
    assert_eq!(layout.claimed_by("echo >>site/a.html"), "");
}

#[test]
fn a_path_among_the_words_of_a_command_counts() {
    let provisioner = "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" {\n    \
                       command = \"ansible-playbook ../ansible/site.yml\"\n  }\n}";
    let layout = Layout::of(&[("infra/main.tf", s3("a") + provisioner), ("ansible/site.yml", String::new())]);
    assert_eq!(layout.claimed_by("echo >>ansible/site.yml"), "infra");
}

#[test]
fn a_pulumi_project_inside_a_larger_package_refers_to_what_it_takes_from_there() {
    let (of_python, of_go) = (["common/tags.py", "common/names.py", "projects/lib/sizes.py"], ["go.mod", "go.sum"]);
    let mut files = Vec::from_iter(of_python.iter().chain(&of_go).chain(&["web/app.py"]).map(|file| (*file, "")));
    files.extend([
        ("pyproject.toml", ""),
        ("projects/py/Pulumi.yaml", "name: py\nruntime: python"),
        ("projects/py/Pulumi.dev.yaml", ""),
        ("projects/py/__main__.py", "from common.tags import TAGS\nimport projects.lib.sizes"),
        ("projects/go/Pulumi.yaml", "name: go\nruntime: go"),
        ("projects/go/Pulumi.dev.yaml", ""),
        ("sluiceway.yaml", "scan: {only: ['tf/**']}"),
    ]);
    let layout = Layout::of(&files);
    for (files, stack) in [(&of_python[..], "projects/py:dev"), (&of_go, "projects/go:dev"), (&["web/app.py"], "")] {
        files.iter().for_each(|file| assert_eq!(layout.claimed_by(&format!("echo >>{file}")), stack, "{file}"));
    }
}

#[test]
fn a_pulumi_program_that_packs_a_parent_directory_refers_to_all_its_files() {
    for (code, reaches_the_root) in [
        ("new Image('i', { context: \"../\" })", false),
        ("new Image('i', { context: { location: `${__dirname}/..` } })", false),
        ("new FileArchive('../..')", true),
        ("Image('i', context=os.path.join(here, '..', '..'))", true),
    ] {
        let layout = Layout::of(&[
            ("api/infra/Pulumi.yaml", "name: api"),
            ("api/infra/Pulumi.prod.yaml", ""),
            ("api/infra/index.ts", code),
            ("api/src/main.js", ""),
            ("other.txt", ""),
            ("sluiceway.yaml", "scan: {only: ['tf/**']}"),
        ]);
        assert_eq!(layout.claimed_by("echo >>api/src/main.js"), "api/infra:prod", "{code}");
        assert_eq!(!layout.claimed_by("echo >>other.txt").is_empty(), reaches_the_root, "{code}");
    }
}

#[test]
fn an_archive_of_a_directory_above_refers_to_all_its_files() {
    let code = "data \"archive_file\" \"a\" {\n  source_dir = \"${path.module}/..\"\n}";
    let layout = Layout::of(&[("a/main.tf", s3("a") + code), ("b/main.tf", s3("b")), ("src/a.py", String::new())]);
    assert_eq!(layout.claimed_by("echo >>src/a.py"), "a");
}
