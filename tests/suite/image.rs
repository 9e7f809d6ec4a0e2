//! The image has the programs that the manual's recipes run. This reads the Dockerfile, and builds nothing.

use serde_json::Value;

use crate::docs::{pages, read, yaml};

/// Each program that the `steps` of an example config start.
fn programs_in(page: &str) -> Vec<String> {
    let examples = page.split("```yaml\n").skip(1).map(|rest| yaml(rest.split("```").next().unwrap()));
    let mut commands = Vec::new();
    for config in examples {
        let entries = config["stacks"].as_array().into_iter().flatten().chain([&config]);
        for step in entries.filter_map(|entry| entry["steps"].as_object()).flat_map(|steps| steps.values()) {
            let items = step.as_array().map_or(std::slice::from_ref(step), Vec::as_slice);
            commands.extend(items.iter().filter_map(Value::as_str).map(|command| command.replace("\\\n", "")));
        }
    }
    let simple_commands = commands.iter().flat_map(|command| command.split(['\n', ';', '|', '&']));
    // `name=$(program …)` starts a program too, and `printf` and `.` are built into the shell.
    let programs = simple_commands.filter_map(|command| command.split_whitespace().next()?.rsplit("=$(").next());
    programs.filter(|program| !["printf", "."].contains(program)).map(str::to_owned).collect()
}

#[test]
fn the_image_has_each_program_that_a_recipe_runs_unless_the_recipe_installs_it() {
    let dockerfile = read("Dockerfile").replace("\\\n", "");
    // The build fails if one of the programs in this instruction does not run.
    let check = dockerfile.lines().find(|line| line.starts_with("RUN export HOME=/tmp/check")).unwrap();
    let in_image: Vec<&str> = check.split("&&").filter_map(|command| command.split_whitespace().next()).collect();
    let mut from_image = Vec::new();
    for page in pages() {
        let text = read(&page);
        for program in programs_in(&text).into_iter().filter(|program| !program.starts_with("./")) {
            let is_installed = |package: &String| text.contains(&format!("Add `{package}` to the `tools` input"));
            if !is_installed(&program) && !is_installed(&format!("{program}-cli")) {
                assert!(in_image.contains(&&*program), "{page} runs `{program}`, which the Dockerfile does not check");
                from_image.push(program);
            }
        }
    }
    let packages = dockerfile.lines().find(|line| line.contains("apt-get install")).unwrap();
    for (program, package) in [("make", " make "), ("ssh", " openssh-client ")] {
        assert!(from_image.iter().any(|found| found == program) && packages.contains(package), "{program}");
    }
}
