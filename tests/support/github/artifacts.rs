//! The artifacts of workflow runs, and the other host that their downloads come from.

use std::{
    fs,
    io::{Cursor, Write},
    path::Path,
};

use serde_json::json;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    Exchange, GitHub, Reply,
    state::{Artifact, State},
};

impl GitHub {
    /// Does what `actions/upload-artifact` does with a folder.
    pub fn upload(&self, run: &str, name: &str, dir: &Path) {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
            archive.start_file(entry.file_name().to_str().unwrap(), SimpleFileOptions::default()).unwrap();
            archive.write_all(&fs::read(entry.path()).unwrap()).unwrap();
        }
        let archive = archive.finish().unwrap().into_inner();
        let respond = move |request: &Request| match request.headers.contains_key("authorization") {
            true => ResponseTemplate::new(400),
            false => ResponseTemplate::new(200).set_body_bytes(archive.clone()),
        };
        let storage = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let server = MockServer::builder().start().await;
            Mock::given(any()).respond_with(respond).mount(&server).await;
            server
        });
        self.state().artifacts.push(Artifact { run: run.to_owned(), name: name.to_owned(), expired: false, storage });
    }
}

pub fn route(state: &State, exchange: &Exchange, parts: &[&str]) -> Option<Reply> {
    match parts {
        ["actions", "runs", run, "artifacts"] => {
            let of_run: Vec<_> = state.artifacts.iter().enumerate().filter(|(_, it)| it.run == *run).collect();
            let total = of_run.len();
            let page = exchange.page(of_run, |(id, artifact)| {
                let url = format!("https://github.example/artifacts/{id}");
                json!({
                    "id": id, "node_id": "A", "name": artifact.name, "size_in_bytes": 1, "expired": artifact.expired,
                    "archive_download_url": format!("{url}/zip"), "url": url,
                    "created_at": null, "expires_at": null, "updated_at": null,
                })
            });
            Some(Reply { body: json!({"total_count": total, "artifacts": page.body}), ..page })
        }
        ["actions", "artifacts", id, "zip"] => {
            let storage = &state.artifacts.get(id.parse::<usize>().ok()?)?.storage;
            Some(Reply { headers: vec![("location", storage.uri())], ..Reply::error(302, "Found") })
        }
        _ => None,
    }
}
