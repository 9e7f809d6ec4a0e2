//! A Pulumi program that builds its files in a new temporary folder each time.

use super::pulumi::{self, cloud, offline, program};

fn uploading(size: u32, content: &str) -> String {
    format!(
        "import pathlib, tempfile
def built(text):
    file = pathlib.Path(tempfile.mkdtemp()) / 'index.html'
    file.write_text(text)
    return file
thing('site', size={size}, page=pulumi.FileAsset(str(built({content}))), same=pulumi.FileArchive(str(built('x').parent)))"
    )
}

#[test]
fn an_asset_in_a_new_folder_deploys_unless_its_content_has_moved() {
    let world = pulumi::world(&uploading(1, "'old'"));
    let pull = world.propose(&[program(&uploading(2, "os.environ['PAGE']"))]);
    offline(world.on_pull(pull)).env("PAGE", "reviewed").run().ends(0, "p:dev=pending");
    let merge = offline(world.merge(pull));
    merge.clone().env("PAGE", "other").run().ends(1, "p:dev=moved");
    assert_eq!(cloud(&world), [1]);
    merge.env("PAGE", "reviewed").rerun().ends(0, "p:dev=deployed");
    assert_eq!(cloud(&world), [2]);
}
