//! Pulumi's assets and archives count by their content, and what earlier releases stored of them still matches.

use serde_json::{Value, json};
use sluiceway::core::{
    diff::{FingerprintMode, Preview},
    review::ReviewedDiff,
};

use crate::helpers::{fold, rules};

const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";

/// Inputs in the shapes that Pulumi prints.
fn inputs(dir: &str, hash: &str) -> Value {
    let asset = json!({SIGNATURE: "c44067f5952c0a294b673a41bacd8c17", "hash": hash, "path": format!("{dir}/a.txt")});
    let remote =
        json!({SIGNATURE: "0def7320c3a5731c473e5ecbe6d01bc7", "hash": "0f", "uri": format!("file://{dir}/z.zip")});
    let archive = json!({SIGNATURE: "0def7320c3a5731c473e5ecbe6d01bc7", "hash": hash, "assets": {"x": asset}});
    json!({"code": archive, "files": [asset, remote]})
}

fn created(inputs: Value) -> Preview {
    let step =
        json!({"op": "create", "urn": "urn:pulumi:dev::p::lab:index:Thing::thing", "newState": {"inputs": inputs}});
    fold("pulumi", "p:dev", &json!({"steps": [step]}).to_string(), &rules(FingerprintMode::Unkeyed, &[], &[])).unwrap()
}

#[test]
fn only_the_location_of_an_asset_with_a_hash_is_left_out() {
    let hash = |inputs| created(inputs).hash;
    assert_eq!(hash(inputs("/one", "aa")), hash(inputs("/two", "aa")));
    assert_ne!(hash(inputs("/one", "aa")), hash(inputs("/one", "bb")));
    assert_ne!(hash(inputs("/one", "")), hash(inputs("/two", "")));
    let beside_a_plain_map = |path| json!({"a": inputs("/one", "aa"), "b": {"hash": "aa", "path": path}});
    assert_ne!(hash(beside_a_plain_map("/one")), hash(beside_a_plain_map("/two")));
}

/// The hashes are those that `sluiceway diff` of each release prints for `inputs("/one", "aa")`.
#[test]
fn the_reviews_and_commands_of_earlier_releases_match_while_path_and_content_stay() {
    for (version, code) in [("1", "09acb7936d2d1240-bfab87c54e1de557"), ("2", "09acb7936d2d1240-da494a18a92036bd")] {
        let review: ReviewedDiff =
            serde_json::from_value(json!({"code": code, "version": version, "hadChanges": true})).unwrap();
        for (dir, hash, is_same) in [("/one", "aa", true), ("/one", "bb", false), ("/two", "aa", false)] {
            let fresh = created(inputs(dir, hash));
            assert_ne!(fresh.hash, review.hash);
            assert_eq!((review.matches(&fresh), fresh.is_confirmed_by(review.hash)), (is_same, is_same));
        }
    }
}
