//! Whether a real plan only fills in a preview that was made while some outputs of its dependencies were unknown.
//!
//! The tools have the same rule within one root module: an apply may only fill in what its plan left unknown.

use std::collections::BTreeMap;

use super::{
    Change, Op, Preview, hash,
    outline::{ObjectOutline, Outline},
};

impl Outline {
    fn is_filled_in_by(&self, real: &Self) -> bool {
        match (self, real) {
            (Self::Unknown | Self::LeftOut, _) | (_, Self::LeftOut) => true,
            (Self::Map(assumed), Self::Map(real)) => members_fit(assumed, real, assumed.keys().chain(real.keys())),
            (Self::Map(assumed), Self::Blank) => members_fit(assumed, &BTreeMap::new(), assumed.keys()),
            (Self::List(assumed), Self::List(real)) => items_fit(assumed, real),
            _ => self == real,
        }
    }

    /// Whether this value, or any value inside it, is `part`.
    fn has(&self, part: &Self) -> bool {
        match self {
            Self::List(items) => items.iter().any(|item| item.has(part)),
            Self::Map(members) => members.values().any(|member| member.has(part)),
            _ => self == part,
        }
    }
}

fn members_fit<'k>(
    assumed: &BTreeMap<String, Outline>,
    real: &BTreeMap<String, Outline>,
    mut keys: impl Iterator<Item = &'k String>,
) -> bool {
    let blank = &Outline::Blank;
    keys.all(|key| assumed.get(key).unwrap_or(blank).is_filled_in_by(real.get(key).unwrap_or(blank)))
}

fn items_fit(assumed: &[Outline], real: &[Outline]) -> bool {
    let is_in_order = assumed.len() == real.len() && assumed.iter().zip(real).all(|(one, it)| one.is_filled_in_by(it));
    is_in_order || (assumed.iter().any(|one| one.has(&Outline::Unknown)) && fits_as_set(assumed, real))
}

/// A plan prints a set as a sorted list. Once its unknown members are known, they may sort into other positions, and
/// equal members merge into one. The members that were known keep their order, and no further member appears.
fn fits_as_set(assumed: &[Outline], real: &[Outline]) -> bool {
    let (open, known): (Vec<&Outline>, Vec<_>) =
        assumed.iter().partition(|one| one.has(&Outline::Unknown) || one.has(&Outline::LeftOut));
    let mut known = known.into_iter().peekable();
    let new: Vec<&Outline> =
        real.iter().filter(|item| known.next_if(|one| one.is_filled_in_by(item)).is_none()).collect();
    let mut taken_by = vec![None; open.len()];
    known.next().is_none()
        && open.iter().all(|one| real.iter().any(|item| one.is_filled_in_by(item)))
        && new.iter().all(|item| assign(item, &open, &mut taken_by, &mut vec![false; open.len()]))
}

/// Matches `item` to a member of `open` that it fills in, and says whether that worked. Those members have unknown parts,
/// and each takes one item. If all that fit are taken, we try to move an earlier item to another member.
fn assign<'o>(item: &'o Outline, open: &[&Outline], taken_by: &mut [Option<&'o Outline>], tried: &mut [bool]) -> bool {
    let fits = |index: &usize| open[*index].is_filled_in_by(item);
    let free = (0..open.len()).filter(|index| taken_by[*index].is_none()).find(fits);
    let place = free.or_else(|| {
        (0..open.len()).filter(fits).find(|index| {
            !std::mem::replace(&mut tried[*index], true)
                && taken_by[*index].is_some_and(|earlier| assign(earlier, open, taken_by, tried))
        })
    });
    place.inspect(|index| taken_by[*index] = Some(item)).is_some()
}

/// Both previews must have their outlines.
pub fn fills_in(real: &Preview, assumed: &Preview) -> bool {
    let (Some(real_values), Some(assumed_values)) = (&real.outlines, &assumed.outlines) else { return false };
    let was_shown = |change: &Change| {
        let values = assumed_values.objects.get(&change.address).zip(real_values.objects.get(&change.address));
        let shown = assumed.diff.change_at(&change.address).zip(values);
        shown.is_some_and(|(shown, (assumed, real))| change_fits((shown, assumed), (change, real)))
    };
    let may_vanish =
        |change: &Change| matches!(change.op(), Some(Op::Update(_) | Op::Replace(_))) && change.tracking().is_none();
    let shown_drift: Vec<_> = assumed.diff.drift().iter().map(hash::of_change).collect();
    let output_fits = |(name, value): (&String, &Outline)| {
        assumed_values.outputs.get(name).is_some_and(|shown| shown.is_filled_in_by(value))
    };
    real.diff.changes().iter().all(was_shown)
        && assumed.diff.changes().iter().all(|it| real.diff.change_at(&it.address).is_some() || may_vanish(it))
        && real.diff.drift().iter().all(|drift| shown_drift.contains(&hash::of_change(drift)))
        && real_values.outputs.iter().all(output_fits)
}

fn change_fits((shown, assumed): (&Change, &ObjectOutline), (change, real): (&Change, &ObjectOutline)) -> bool {
    let all = assumed.attributes.keys().chain(real.attributes.keys());
    let values_fit = match (shown.op(), change.op()) {
        // The preview described a new object, so it says nothing of what the old one keeps.
        (Some(Op::Replace(_)), Some(Op::Update(_))) => {
            members_fit(&assumed.attributes, &real.attributes, real.changed.iter())
        }
        (Some(Op::Update(_)), Some(Op::Update(_))) => {
            real.changed.is_subset(&assumed.changed) && members_fit(&assumed.attributes, &real.attributes, all)
        }
        (Some(Op::Create), Some(Op::Create)) | (Some(Op::Replace(_)), Some(Op::Replace(_))) => {
            members_fit(&assumed.attributes, &real.attributes, all)
        }
        (Some(Op::Delete), Some(Op::Delete)) | (Some(Op::Update(_) | Op::Replace(_)) | None, None) => true,
        _ => false,
    };
    values_fit && shown.tracking() == change.tracking() && assumed.old_id == real.old_id
}
