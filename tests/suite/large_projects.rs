//! The limits that keep large projects and changes fast lose no reader and no error.

use serde_json::{Value, json};

use crate::support::{Project, extract_column};

const SERVICE: &str = "\
class Service:
    def __init__(self, size=1):
        self.size = size
";
const INJECTOR: &str = "\
import typing


def inject(cls):
    return typing.get_type_hints(cls.__init__)
";

/// The protected entities of `service.py`, beside 100 files with the text `filler` that sort first.
fn list_protected(filler: &str, files: &[(&str, &str)]) -> Value {
    let project = Project::new(files);
    project.write_file("service.py", SERVICE).write_file("injector.py", INJECTOR);
    for index in 0..100 {
        project.write_file(&format!("a{index}.py"), filler);
    }
    let report = project.run_hintsmith(&["annotate", "service.py", "--format=json"]).parse_json();
    extract_column(&report["protected"], "entity")
}

#[test]
fn many_other_users_do_not_hide_a_reader() {
    let filler = "from service import Service\nSERVICES = [Service]\n";
    assert_eq!(list_protected(filler, &[]), json!([]));
    let wiring = "from injector import inject\nfrom service import Service\ninject(Service)\n";
    assert_eq!(list_protected(filler, &[("wiring.py", wiring)]), json!(["Service.__init__"]));
}

#[test]
fn prose_does_not_hide_a_reader() {
    let filler = "import injector\n# A Service is not used here.\n";
    let wiring = "import injector, service\ninjector.inject(service.Service)\n";
    assert_eq!(list_protected(filler, &[("wiring.py", wiring)]), json!(["Service.__init__"]));
}

#[test]
fn a_common_attribute_name_does_not_hide_a_reader() {
    let filler = "import injector\ndef read(other):\n    return other.target\n";
    let base = "from injector import inject\nclass Base:\n    def start(self):\n        \
                inject(self.target)\n";
    let wiring = "from base import Base\nfrom service import Service\nclass Runner(Base):\n    \
                  target = Service\n";
    let files = [("base.py", base), ("wiring.py", wiring)];
    assert_eq!(list_protected(filler, &files), json!(["Service.__init__"]));
}

#[test]
fn loaders_of_other_modules_do_not_hide_a_reader() {
    let filler = "import importlib, injector\nimportlib.import_module('json')\n";
    let wiring = "import importlib, injector\n\
                  injector.inject(importlib.import_module('service').Service)\n";
    assert_eq!(list_protected(filler, &[("wiring.py", wiring)]), json!(["Service.__init__"]));
}

#[test]
fn a_large_change_is_rechecked_and_offers_a_limited_number_of_suggestions() {
    let user = "from m0 import first\n(first(),)[0].upper()\n";
    let project = Project::with_branches(&[("user.py", user)]);
    for index in 0..60 {
        let text = "def first():\n    return 1\n\n\ndef second():\n    return 'a'\n";
        project.write_file(&format!("m{index}.py"), text);
    }
    let report = project.run_hintsmith(&["review", "--format=json"]).parse_json();
    assert!(extract_column(&report["withheld"], "reason").to_string().contains("user.py"));
    let count_entries = |field: &str| report[field].as_array().unwrap().len();
    assert_eq!((count_entries("suggestions"), count_entries("signature_diffs")), (100, 19));
}
