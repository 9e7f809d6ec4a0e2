//! The review of three layers of ten stacks that read each other's outputs, beside the same stacks with no dependencies.

use crate::{
    ROUNDS, medians, row,
    support::world::{STATE, World, module},
};

const LAYERS: usize = 3;
const STACKS_PER_LAYER: usize = 10;

fn name(layer: usize, number: usize) -> String {
    format!("l{layer}-{number}")
}

/// Each stack holds a value and gives it out. With `is_chain`, a later layer takes that value from the layer before.
fn code(layer: usize, number: usize, value: u32, is_chain: bool) -> (String, String) {
    let (read, input) = match layer.checked_sub(1).filter(|_| is_chain) {
        Some(before) => (
            format!(
                "data \"terraform_remote_state\" \"s\" {{\n  backend = \"local\"\n  config = {{ path = \"{STATE}/{}.tfstate\" }}\n}}\n",
                name(before, number)
            ),
            "data.terraform_remote_state.s.outputs.v".to_owned(),
        ),
        None => (String::new(), value.to_string()),
    };
    let rest = format!(
        "resource \"terraform_data\" \"a\" {{\n  input = {input}\n}}\noutput \"v\" {{\n  value = {input}\n}}\n# {value}"
    );
    (format!("{}/main.tf", name(layer, number)), module(&name(layer, number), &(read + &rest)))
}

/// All stacks are deployed, and the pull request changes them all.
fn with_pull(is_chain: bool) -> (World, u64) {
    let places = || (0..LAYERS).flat_map(|layer| (0..STACKS_PER_LAYER).map(move |number| (layer, number)));
    let files = |value| Vec::from_iter(places().map(|(layer, number)| code(layer, number, value, is_chain)));
    let config = ("sluiceway.yaml".to_owned(), "stacks: [{path: 'l*', tool: tofu, dependsOn: auto}]".to_owned());
    let mut world = World::new(&[files(1), vec![config]].concat());
    world.checked = false;
    places().for_each(|(layer, number)| world.apply(&name(layer, number)));
    let pull = world.propose(&files(2));
    (world, pull)
}

pub fn run() {
    let review = |(world, pull): &(World, u64)| {
        let ran = world.on_pull(*pull).input("concurrency", "2").run().expect(0);
        assert_eq!(ran.outputs["stacks"].matches("pending").count(), LAYERS * STACKS_PER_LAYER);
        ran.seconds
    };
    let [chain, apart] = [true, false].map(with_pull);
    let times = medians(ROUNDS, [&|| review(&chain), &|| review(&apart)]);
    row("Review of a chain of 3 layers of 10 stacks, beside the same with no dependencies", times, "s", 1.2);
}
