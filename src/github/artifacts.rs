//! The artifacts that a workflow run has uploaded.

use std::io::{Cursor, Read};

use async_trait::async_trait;
use serde::Deserialize;
use zip::ZipArchive;

use super::{
    Error, Result,
    client::Client,
    errors::Trouble,
    transport::{Answer, encoded},
};
use crate::core::ids::JobId;
use crate::core::limits;

const READ: &str = "actions: read";
const MOST_PAGES: usize = 10;

#[async_trait(?Send)]
pub trait Artifacts {
    /// The file with this name, from those artifacts of the job's workflow run whose names contain `name_part`.
    async fn file_in_artifacts(&self, job: &JobId, name_part: &str, file: &str) -> Result<Option<Vec<u8>>>;
}

#[derive(Deserialize)]
struct Listed {
    artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
struct Artifact {
    id: u64,
    name: String,
    #[serde(default)]
    expired: bool,
}

#[async_trait(?Send)]
impl Artifacts for Client {
    async fn file_in_artifacts(&self, job: &JobId, name_part: &str, file: &str) -> Result<Option<Vec<u8>>> {
        let route = format!("actions/runs/{}/artifacts", encoded(job.run()));
        let list = self.call("list the artifacts of a workflow run", READ, &route);
        for page in 1..=MOST_PAGES {
            let Answer { value: Listed { artifacts }, has_next } = self.transport.page(&list, page).await?;
            for artifact in artifacts.iter().filter(|it| !it.expired && it.name.contains(name_part)) {
                let call = self.call("download an artifact", READ, &format!("actions/artifacts/{}/zip", artifact.id));
                let archive = self.transport.download(&call, limits::DOCUMENT_BYTES).await?;
                match unzip(&archive, file) {
                    Ok(None) => {}
                    Ok(found) => return Ok(found),
                    Err(_) => return Err(Error { task: call.task, trouble: Trouble::UnexpectedAnswer }),
                }
            }
            if !has_next {
                break;
            }
        }
        Ok(None)
    }
}

/// The file may be in any folder of the archive. Nothing is written to disk.
fn unzip(archive: &[u8], file: &str) -> std::io::Result<Option<Vec<u8>>> {
    let mut archive = ZipArchive::new(Cursor::new(archive))?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if entry.enclosed_name().is_some_and(|path| path.ends_with(file)) {
            let mut contents = Vec::new();
            entry.take(limits::DOCUMENT_BYTES as u64).read_to_end(&mut contents)?;
            return Ok(Some(contents));
        }
    }
    Ok(None)
}
