//! Whether what people read is true: `status`, the dashboard and the report, against the world and each other.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use sluiceway::core::{comment_commands, dashboard};

use super::{
    github::newest_issue,
    jobs::{Job, Kind, Seen},
    stacks::{MANUAL, NET, OUTPUT_SLOT, SLOTS, index, upstream},
    tool,
    world::World,
};

/// The states that say that a person has nothing to do.
const AT_REST: [&str; 4] = ["up to date", "deployed", "superseded", "skipped"];
/// What `status` says in the place of a state, when it has read the real objects.
const FOUND_BY_A_REFRESH: [&str; 2] = ["has drifted", "is behind the code"];

/// One text, and what it says of each stack that it names.
struct View<'a> {
    name: &'static str,
    text: &'a str,
    states: BTreeMap<&'a str, &'a str>,
}

impl<'a> View<'a> {
    /// Reads the first two cells of each row of its table.
    fn of_table(name: &'static str, text: &'a str) -> Self {
        let cells = text.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
        let state =
            |rest: &'a str| rest.split(" |").next().unwrap().trim_start_matches(|c: char| !c.is_ascii_lowercase());
        Self { name, text, states: cells.map(|(id, rest)| (id, state(rest))).collect() }
    }

    fn of_headings(name: &'static str, text: &'a str) -> Self {
        Self {
            name,
            text,
            states: text.lines().filter_map(|line| line.strip_prefix("#### `")?.split_once("` ")).collect(),
        }
    }

    fn asks_for(&self, id: &str) -> bool {
        self.states.get(id).is_some_and(|state| !AT_REST.contains(state))
    }
}

async fn status(world: &RefCell<World>) -> Vec<String> {
    let job = Job::at_the_tip(&mut world.borrow_mut(), Kind::Status);
    job.run(world, &Cell::new(false)).await.texts
}

/// Even if the last runs were dropped, `status` names each stack whose own code has not deployed.
pub async fn check_status(world: &RefCell<World>) {
    let answers = status(world).await.concat();
    let (world, view) = (&mut *world.borrow_mut(), View::of_headings("status", &answers));
    let tree = *world.tree();
    for stack in tree.layout.stacks() {
        let differs =
            (0..SLOTS).any(|slot| slot != OUTPUT_SLOT && tree.code[stack][slot] != world.states[stack].real[slot]);
        if differs && !world.is_beyond_us(stack) && !view.asks_for(tree.layout.id(stack)) {
            return world
                .violate("truth", format!("before a clean run, status omits {}:\n{answers}", tree.layout.id(stack)));
        }
    }
}

/// `applies` counts each stack's applies before the clean run, of which `seen` has the reports.
pub async fn check(world: &RefCell<World>, seen: &Seen, applies: &[usize]) {
    let answers = status(world).await;
    let world = &mut *world.borrow_mut();
    let layout = world.tree().layout;
    for ((scope, report), answer) in layout.scopes().iter().zip(&seen.texts).zip(&answers) {
        let board =
            newest_issue(world, &dashboard::prefix(scope)).and_then(|issue| issue.body.clone()).unwrap_or_default();
        let mut views = vec![View::of_table("the report", report), View::of_headings("status", answer)];
        views.extend(layout.dashboard.then(|| View::of_table("the dashboard", &board)));
        let stacks: Vec<usize> = layout.stacks().filter(|stack| layout.scope_of(*stack) == scope.name).collect();
        let of_views = views.iter().find_map(|view| untrue_in(world, view, &stacks));
        let of_stacks = || stacks.iter().find_map(|stack| untrue_of(world, &views, *stack, applies[*stack]));
        if let Some(what) = of_views.or_else(of_stacks) {
            return world.violate("truth", format!("{what}\n{report}\n{answer}\n{board}"));
        }
    }
}

/// A view names only the scope's stacks, and each of its lines is for the diff that the stack has now.
fn untrue_in(world: &World, view: &View<'_>, stacks: &[usize]) -> Option<String> {
    let tree = world.tree();
    if let Some(id) = view.states.keys().find(|id| stacks.iter().all(|stack| tree.layout.id(*stack) != **id)) {
        return Some(format!("{} names {id}, which is not a stack of this scope", view.name));
    }
    let before = std::iter::once("").chain(view.text.lines());
    view.text.lines().zip(before).filter(|(line, _)| line.starts_with("/sluiceway ")).find_map(|(text, before)| {
        let line = comment_commands::deploy::parse(text).unwrap().remove(0);
        let stack = index(&line.target().stack_id);
        // A later line of a block is for the outputs that the earlier ones bring.
        let awaits_output = tree.code[NET][OUTPUT_SLOT] != world.input_of(stack) || tree.layout.shows_reads;
        let is_for_later = before.starts_with("/sluiceway ") && awaits_output;
        (!is_for_later && !tool::works(world, stack, &line) && !world.is_beyond_us(stack))
            .then(|| format!("{} offers a line that does not work: {text}", view.name))
    })
}

fn untrue_of(world: &World, views: &[View<'_>], stack: usize, earlier_applies: usize) -> Option<String> {
    let id = world.tree().layout.id(stack);
    let [report, status, dashboard @ ..] = views else { unreachable!("there is always a report and a status") };
    let has_deployed = world.states[stack].applies.len() > earlier_applies;
    let says_deployed = report.states.get(id) == Some(&"deployed");
    if has_deployed != says_deployed && !report.asks_for(id) {
        return Some(format!("the report is wrong about whether {id} has deployed"));
    }
    // No view has to name a stack that waits for a dependency, because that dependency is named.
    if world.waits(stack) && !report.asks_for(id) {
        return dashboard.iter().find(|view| view.asks_for(id)).map(|view| format!("{} wrongly lists {id}", view.name));
    }
    // `status` previews a stack whose dependency in another scope has not deployed. So it alone may come upon a change
    // that was made by hand, of which no run can know.
    let is_behind_another_scope = upstream(stack).iter().any(|other| {
        let layout = world.tree().layout;
        layout.has(*other) && layout.scope_of(*other) != layout.scope_of(stack)
    });
    if world.is_beyond_us(stack) && is_behind_another_scope && status.asks_for(id) && !report.asks_for(id) {
        return None;
    }
    // If only a drift check can judge a stack, or it always has a diff, or it waits, the views need only agree.
    let is_restless = stack == MANUAL && world.setup.restless && world.is_at_the_tip(stack);
    // The same goes for a stack that was reviewed with outputs which its dependency has yet to deploy.
    let is_late = |other: &usize| world.tree().layout.has(*other) && !world.is_at_the_tip(*other);
    let may_await_outputs = world.tree().layout.shows_reads && upstream(stack).iter().any(is_late);
    let is_unknown = world.is_beyond_us(stack)
        || is_restless
        || world.waits(stack)
        || (may_await_outputs && world.is_at_the_tip(stack));
    let needs_a_person = if is_unknown { status.asks_for(id) } else { !world.is_at_the_tip(stack) };
    if let Some(view) = views.iter().find(|view| view.asks_for(id) != needs_a_person) {
        return Some(format!("{} {} {id}", view.name, if needs_a_person { "omits" } else { "wrongly lists" }));
    }
    let Some(in_table) = dashboard.first()?.states.get(id) else { return Some(format!("the dashboard lacks {id}")) };
    let heading = status.states.get(id).filter(|heading| !FOUND_BY_A_REFRESH.contains(heading))?;
    (!heading.contains(in_table)).then(|| format!("status says that {id} {heading}, and the dashboard says {in_table}"))
}
