//! `hintsmith explain`.

mod protected;
mod reasons;

use crate::support::Project;

const SHOP: &str = "\
class Base:
    pass


class Till(Base):
    def total(self):
        return price(3) + 1


def price(count, unit: int = 5):
    return count * unit


def label():
    return 'ten'


def show() -> None:
    print(label().real)
";

fn run_explain(args: &[&str]) -> String {
    Project::new(&[("shop.py", SHOP)])
        .run_hintsmith(&[&["explain"], args].concat())
        .assert_success()
        .stdout
}

#[test]
fn shows_candidates_with_their_evidence_and_outcome() {
    let text = run_explain(&["shop.py:11"]);
    assert!(text.starts_with("price\n\ncount: candidates\n"), "{text}");
    assert!(text.contains("%  int  (taken)\n          called with `3` (line 7)\n"), "{text}");
    assert!(text.contains("(less likely)"), "{text}");
    assert!(text.contains("unit: already annotated as int\n"), "{text}");
}

#[test]
fn shows_the_diagnostic_that_rejected_a_type() {
    let text = run_explain(&["shop.py:14", "--min-confidence", "0"]);
    assert!(text.contains("str  (rejected: ty would report at shop.py:19: "), "{text}");
}

#[test]
fn prints_the_dependency_graph() {
    let mermaid = run_explain(&["shop.py:6", "--graph"]);
    let expected = "\
flowchart LR
    n0[\"shop:Till.total\"]
    n1[\"shop:price\"]
    n2[\"shop:Till\"]
    n3[\"shop:Base\"]
    n0 -->|call| n1
    n2 -->|definition| n0
    n2 -->|inheritance| n3
    style n0 stroke-width:3px
";
    assert_eq!(mermaid, expected);
    let dot = run_explain(&["shop.py:6", "--graph=dot"]);
    assert!(
        dot.starts_with("digraph {") && dot.contains("    n0 -> n1 [label=\"call\"]\n"),
        "{dot}"
    );
}

#[test]
fn rejects_a_location_without_an_entity() {
    let project = Project::new(&[("shop.py", SHOP), ("broken.py", "def (")]);
    project
        .run_hintsmith(&["explain", "shop.py:3"])
        .assert_rejected("no function or variable at line 3");
    project.run_hintsmith(&["explain", "broken.py:1"]).assert_rejected("does not parse");
    assert_eq!(project.run_hintsmith(&["explain", "shop.py"]).status, Some(2));
}
