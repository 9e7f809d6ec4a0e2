//! The outputs that a run has learned of its stacks. Only an adapter can read their values.

use std::{cell::RefCell, collections::HashMap};

use secrecy::SecretString;

use crate::adapters::outputs::{StackOutputs, Upstream};
use crate::core::ids::StackId;

#[derive(Default)]
pub struct KnownOutputs {
    /// From each stack's last preview, if that changes outputs.
    planned: RefCell<HashMap<StackId, StackOutputs>>,
    /// The texts of all sensitive outputs that a stack has had or planned in this run.
    secrets: RefCell<HashMap<StackId, Vec<SecretString>>>,
}

impl KnownOutputs {
    pub fn note_planned(&self, id: &StackId, outputs: Option<StackOutputs>) {
        self.planned.borrow_mut().remove(id);
        if let Some(outputs) = outputs {
            self.note_secrets(id, &outputs);
            self.planned.borrow_mut().insert(id.clone(), outputs);
        }
    }

    pub fn note_secrets(&self, id: &StackId, outputs: &StackOutputs) {
        self.secrets.borrow_mut().entry(id.clone()).or_default().extend(outputs.secrets());
    }

    pub fn planned(&self, id: &StackId) -> Option<Upstream> {
        Some(Upstream { id: id.clone(), outputs: self.planned.borrow().get(id)?.clone() })
    }

    pub fn secrets_of<'i>(&self, ids: impl IntoIterator<Item = &'i StackId>) -> Vec<SecretString> {
        let secrets = self.secrets.borrow();
        ids.into_iter().filter_map(|id| secrets.get(id)).flatten().cloned().collect()
    }
}
