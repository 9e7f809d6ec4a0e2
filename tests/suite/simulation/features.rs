//! The ways in which a team changes its stacks, scopes and guards. Each history uses some of them.

use fastrand::Rng;

use super::{
    layout::{Deploy, Entry, Layout, MOVED},
    stacks::{APP, GUARDED, MANUAL, MID, NET},
    tree::Edit,
};

/// Without one of these, the other stacks still have all that they read.
const REMOVABLE: [usize; 3] = [MANUAL, APP, GUARDED];
/// In either scope, these run after their dependencies and before their dependents.
const MOVABLE: [usize; 3] = [MID, MANUAL, GUARDED];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    Renames,
    AddedAndRemoved,
    Moves,
    Guards,
    Bot,
    Exclusion,
    Terminal,
}

impl Feature {
    const ALL: [Self; 7] =
        [Self::Renames, Self::AddedAndRemoved, Self::Moves, Self::Guards, Self::Bot, Self::Exclusion, Self::Terminal];

    /// Most histories have one feature, which makes a failure easy to place. The others have none, or several.
    pub fn choose(random: &mut Rng) -> Vec<Self> {
        match random.usize(..Self::ALL.len() + 5) {
            index if index < Self::ALL.len() => vec![Self::ALL[index]],
            _ if random.u8(..5) < 2 => Vec::new(),
            _ => Self::ALL.into_iter().filter(|_| random.bool()).collect(),
        }
    }

    pub fn label(features: &[Self]) -> String {
        match features {
            [] => "None".to_owned(),
            [only] => format!("{only:?}"),
            _ => "Several".to_owned(),
        }
    }

    /// The edit with which a change uses the feature, if it can.
    pub fn edit(self, layout: &Layout, hot: usize, random: &mut Rng) -> Option<Edit> {
        let stacks: &[usize] = match self {
            Self::AddedAndRemoved => &REMOVABLE,
            Self::Moves => &MOVABLE,
            _ => &[NET, MID, MANUAL, APP, GUARDED],
        };
        let stack = among(stacks, hot, random);
        let old = layout.entries[stack];
        let new = match self {
            Self::AddedAndRemoved => Entry { removed: !old.removed, ..old },
            Self::Moves if !layout.two_scopes => return Some(Edit::Split),
            _ if old.removed => return None,
            Self::Renames if old.directory != MOVED => Entry { directory: 1 - old.directory, ..old },
            Self::Moves if random.bool() => Entry { swapped: !old.swapped, ..old },
            Self::Moves => Entry { directory: if old.directory == MOVED { 0 } else { MOVED }, ..old },
            Self::Guards if random.bool() => Entry { require_approval: !old.require_approval, ..old },
            Self::Guards if old.deploy != Deploy::OnMerge && random.bool() => Entry { deploy: Deploy::OnMerge, ..old },
            Self::Guards => Entry { deploy: [Deploy::UnlessDestroy, Deploy::OnRequest][random.usize(..2)], ..old },
            _ => return None,
        };
        (new != old).then_some(Edit::Configure(stack, new))
    }
}

/// The layout that a history begins with. It gives the features something to work on.
pub fn first_layout(features: &[Feature], hot: usize, random: &mut Rng) -> Layout {
    let uses = |feature: Feature| features.contains(&feature);
    let two_scopes = random.u8(..4) < if uses(Feature::Moves) { 3 } else { 1 };
    let mut layout = Layout { two_scopes, combine_reviews: random.bool(), dashboard: random.bool(), ..Layout::usual() };
    layout.hides_states = (uses(Feature::Renames) || uses(Feature::Moves)) && random.u8(..3) == 0;
    let needs_a_guard = uses(Feature::Guards) || uses(Feature::Bot) || uses(Feature::Moves);
    layout.entries[hot].require_approval |= random.u8(..4) < if needs_a_guard { 3 } else { 1 };
    layout.entries[APP].require_approval |= random.u8(..4) == 0;
    if (uses(Feature::Terminal) || uses(Feature::Guards)) && random.bool() {
        layout.entries[hot].deploy = Deploy::OnRequest;
    }
    if uses(Feature::AddedAndRemoved) && random.bool() {
        layout.entries[among(&REMOVABLE, hot, random)].removed = true;
    }
    layout
}

/// One of the stacks: as a rule the `hot` one.
fn among(stacks: &[usize], hot: usize, random: &mut Rng) -> usize {
    if stacks.contains(&hot) && random.u8(..4) > 0 { hot } else { stacks[random.usize(..stacks.len())] }
}
