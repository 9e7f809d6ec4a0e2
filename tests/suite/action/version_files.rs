//! Version files in other encodings than UTF-8.

use super::{assert_has, empty_stacks, set};

#[test]
fn a_pin_beside_a_latin_1_comment_is_obeyed_and_an_unreadable_pin_is_refused() {
    let world = empty_stacks(&["a", "b", "c", "d"]);
    let pull = world.reviewed(&[set("a", 1), set("b", 1), set("c", 1), set("d", 1)]);
    let files = r"printf '# f\374r alle\nopentofu 1.99.0\n' >a/.tool-versions
        printf 'opentofu 1.99.0\n' >d/.tool-versions
        printf 'opentofu\2401.99.0\n' >b/.tool-versions";
    let ran = world.merge(pull).after(files).run().ends(1, "a=failed, b=failed, c=deployed, d=failed");
    assert_has(ran.stack("a")["detail"].as_str().unwrap(), "`opentofu@1.99.0`, which `a/.tool-versions` asks for");
    assert_has(ran.stack("d")["detail"].as_str().unwrap(), "which `d/.tool-versions` asks for");
    assert_has(ran.stack("b")["detail"].as_str().unwrap(), "`b/.tool-versions` is not UTF-8");
    assert!(world.objects("a").is_empty() && world.objects("b").is_empty() && world.value("c") == 1);
}
