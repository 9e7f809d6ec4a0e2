//! Reads a stack's settings. A later entry overrides an earlier one key by key, except that lists add up.

use super::{
    calendar,
    fields::{BadField, Expected, Fields, Located, duration},
    keys,
};
use crate::core::diff::{InFull, Pattern, Refresh, ShownPaths};
use crate::core::globs::{self, BadGlob};
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::{DeployMode, People, Settings, StepPoint};

/// Applies the keys that are allowed both at the top of the config and in an entry.
pub fn apply_defaults(fields: &mut Fields<'_, '_>, settings: &mut Settings) {
    set(&mut settings.value_fingerprint, fields.bool("valueFingerprint"));
    set(&mut settings.refresh, fields.bool("refresh").map(Refresh::from));
    settings.refresh_is_chosen |= fields.node("refresh").is_some();
    set(&mut settings.require_approval, fields.bool("requireApproval"));
    set(&mut settings.approvers, people(fields, "approvers"));
    set(&mut settings.break_glass, people(fields, "breakGlass"));
    calendar::apply(fields, &mut settings.calendar);
    set(&mut settings.combine_reviews, fields.bool("combineReviews"));
    set(&mut settings.preview_dependents, fields.bool("previewDependents"));
    set(&mut settings.drift, fields.map("drift", keys::DRIFT).bool("enabled"));
    add_steps(&mut fields.map("steps", keys::STEPS), settings);
    for Located { line, text } in fields.texts("policies") {
        match path::in_config(path::ROOT, &text) {
            Some(dir) if settings.policies.contains(&dir) => {}
            Some(dir) => settings.policies.push(dir),
            None => fields.problems.at(line, BadField::Glob("policies", BadGlob::Outside)),
        }
    }
    set(&mut settings.deploy, fields.choice("deploy", &DeployMode::WORDS).map(|index| DeployMode::ALL[index]));
}

/// A list of people replaces an earlier one, so that an entry can narrow it.
fn people(fields: &mut Fields<'_, '_>, key: &str) -> Option<People> {
    fields.node(key)?;
    let mut people = People::default();
    for Located { line, text } in fields.texts(key) {
        if !people.add(&text) {
            fields.problems.at(line, BadField::NoLogin { key, text: &text });
        }
    }
    Some(people)
}

/// A command may have several lines, so we keep its text exactly as it was written.
fn add_steps(steps: &mut Fields<'_, '_>, settings: &mut Settings) {
    for point in StepPoint::ALL {
        for item in steps.items(point.key()) {
            match item.text().filter(|command| !command.trim().is_empty()) {
                None => steps.problems.at(item.line, BadField::NoCommand(point.key())),
                Some(command) if command.replace("${name}", "").contains("{name}") => {
                    steps.problems.at(item.line, BadField::NameInCommand);
                }
                Some(command) => settings.steps.entry(point).or_default().push(command.to_owned()),
            }
        }
    }
}

/// The other stacks that an entry names, as the user wrote them. They can be checked only once all stacks are known.
#[derive(Default)]
pub struct NamedStacks {
    pub depends_on: Vec<Located>,
    pub promote_from: Vec<Located>,
}

pub fn apply_entry(fields: &mut Fields<'_, '_>, settings: &mut Settings, named: &mut NamedStacks) {
    apply_defaults(fields, settings);
    set(&mut settings.soak, fields.parsed("soak", Expected::Duration, duration));
    set(&mut settings.deploy_in_sync, fields.bool("deployInSync").map(Some));
    set(&mut settings.environment, fields.text("environment").map(|name| name.text));
    set(&mut settings.organization, fields.text("organization").map(|name| Some(name.text)));
    set(&mut settings.preview_timeout, fields.minutes("previewTimeout").map(Some));
    set(&mut settings.inputs_complete, fields.bool("inputsComplete"));
    set(&mut settings.destroy, fields.bool("destroy"));
    settings.outputs.extend(fields.texts("outputs").into_iter().map(|name| name.text));
    settings
        .renamed_from
        .extend(fields.texts("renamedFrom").iter().map(|id| StackId::parse(id.text.trim_start_matches('/'))));
    settings.inputs.extend(path_globs(fields, "inputs"));
    settings.ignore_values.extend(patterns(fields, "ignoreValues"));
    for (name, value) in fields.text_map("env") {
        if name.text.is_empty() || name.text.contains(['=', '\0']) || value.contains('\0') {
            fields.problems.at(name.line, BadField::NoVariable);
        }
        settings.env.insert(name.text, value);
    }
    named.depends_on.extend(fields.texts("dependsOn"));
    // An empty list exempts a stack from the promotion that an entry for many stacks has given it.
    if fields.node("promoteFrom").is_some() && fields.items("promoteFrom").is_empty() {
        (named.promote_from, settings.soak) = Default::default();
    }
    named.promote_from.extend(fields.texts("promoteFrom"));
}

/// Reads `showValues` and `showInFull`, which list the values that people may see.
pub fn listed_values(dashboard: &mut Fields<'_, '_>) -> ShownPaths {
    const KEY: &str = "showInFull";
    let mut in_full = Vec::new();
    for item in dashboard.items(KEY) {
        if let Some(mut typed) = dashboard.item_with(KEY, item, keys::IN_FULL) {
            let paths = patterns(&mut typed, "paths");
            in_full.extend(typed.text("type").map(|name| InFull { type_name: name.text, paths }));
        } else if let Some(text) = dashboard.scalar(KEY, item) {
            in_full.push(InFull { type_name: "*".to_owned(), paths: Vec::from_iter(pattern(dashboard, KEY, &text)) });
        }
    }
    ShownPaths { show: patterns(dashboard, "showValues"), in_full }
}

fn patterns(fields: &mut Fields<'_, '_>, key: &str) -> Vec<Pattern> {
    fields.texts(key).iter().filter_map(|text| pattern(fields, key, text)).collect()
}

fn pattern(fields: &mut Fields<'_, '_>, key: &str, Located { line, text }: &Located) -> Option<Pattern> {
    Pattern::new(text).map_err(|why| fields.problems.at(*line, BadField::Pattern(key, why))).ok()
}

/// Globs over files. A leading `/` is the repository's root, as in `.gitignore`.
pub fn path_globs(fields: &mut Fields<'_, '_>, key: &str) -> Vec<String> {
    checked_globs(fields, key, |text| path::join(path::ROOT, text.trim_start_matches('/')))
}

pub fn id_globs(fields: &mut Fields<'_, '_>, key: &str) -> Vec<String> {
    checked_globs(fields, key, |text| Some(StackId::parse(text).to_string()))
}

fn checked_globs(fields: &mut Fields<'_, '_>, key: &str, tidy: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let mut found = Vec::new();
    for Located { line, text } in fields.texts(key) {
        let glob = tidy(&text).ok_or(BadGlob::Outside);
        match glob.and_then(|glob| globs::check(&glob).map(|()| glob)) {
            Ok(glob) => found.push(glob),
            Err(why) => fields.problems.at(line, BadField::Glob(key, why)),
        }
    }
    found
}

fn set<T>(slot: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *slot = value;
    }
}
