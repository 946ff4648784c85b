//! `--model`, and `hintsmith train` on a team's own code.

use crate::support::{DOUBLE, Project, run_git};

/// Only the parameter names indicate that `zib` is `bytes` and `quop` is `float`.
pub const TYPED_FUNCTION: &str = "(zib: bytes, quop: float) -> None:\n    print(zib, quop)\n";

/// A directory with the repository `team`, which has 30 functions with this `signature_and_body`.
pub fn create_corpus(signature_and_body: &str) -> Project {
    let source =
        String::from_iter((0..30).map(|index| format!("def f{index}{signature_and_body}\n\n")));
    let corpus = Project::new(&[("team/lib.py", &source)]);
    commit_repository(&corpus, "team");
    corpus
}

/// Commits the directory `name` as a repository of its own, and returns the commit's identifier.
fn commit_repository(corpus: &Project, name: &str) -> String {
    let directory = corpus.root.join(name);
    for args in [&["init"][..], &["add", "--all"], &["commit", "--allow-empty", "-m", "Change"]] {
        run_git(&directory, args);
    }
    run_git(&directory, &["rev-parse", "HEAD"]).trim().to_owned()
}

#[test]
fn an_invalid_model_file_is_rejected() {
    let project = Project::new(&[("a.py", DOUBLE), ("notes.bin", "not a model")]);
    project
        .run_hintsmith(&["annotate", "--model", "notes.bin"])
        .assert_rejected("not made by `hintsmith train`");
    project
        .run_hintsmith(&["annotate", "--model", "missing.bin"])
        .assert_rejected("cannot use the model missing.bin");
}

#[cfg(feature = "train")]
#[test]
fn a_trained_model_learns_project_specific_names() {
    let corpus = create_corpus(TYPED_FUNCTION);
    corpus.run_hintsmith(&["train", ".", "--out", "first.bin"]).assert_success();
    corpus.run_hintsmith(&["train", ".", "--out", "second.bin"]).assert_success();
    let read_model = |name: &str| std::fs::read(corpus.root.join(name)).unwrap();
    assert!(read_model("first.bin") == read_model("second.bin"), "training is not deterministic");

    let untyped = "def g(quop, zib) -> None:\n    print(zib, quop)\n";
    let project = Project::new(&[("a.py", untyped)]);
    project.run_hintsmith(&["annotate", "--write"]).assert_success();
    assert_eq!(project.read_file("a.py"), untyped);
    project
        .run_hintsmith(&[
            "annotate",
            "--write",
            "--model",
            corpus.root.join("first.bin").to_str().unwrap(),
        ])
        .assert_success();
    assert_eq!(
        project.read_file("a.py"),
        "def g(quop: float, zib: bytes) -> None:\n    print(zib, quop)\n"
    );
}

#[cfg(feature = "train")]
#[test]
fn training_rejects_invalid_input_and_writes_no_model() {
    let project = Project::new(&[(
        "list.txt",
        "click pallets/click 0123456789012345678901234567890123456789\n",
    )]);
    project
        .run_hintsmith(&["train", ".", "--out", "model.bin"])
        .assert_rejected("contains no git repository");
    project
        .run_hintsmith(&["train", ".", "--list", "list.txt", "--out", "model.bin"])
        .assert_rejected("line 1: click is used to measure accuracy");
    assert!(!project.root.join("model.bin").exists());
}

#[cfg(feature = "train")]
#[test]
fn the_builtin_model_is_evaluated_on_held_out_projects() {
    let corpus = create_corpus(TYPED_FUNCTION);
    let output = corpus.run_hintsmith(&["train", ".", "--evaluate"]);
    assert!(output.status == Some(2) && output.stderr.contains("at least 20"), "{output:?}");
    // The hash of a name decides which project is held out, here `team27`.
    for index in 8..28 {
        let source = format!("def get_size_{index}(text: str) -> int:\n    return len(text)\n");
        corpus.write_file(&format!("team{index}/lib.py"), source);
        commit_repository(&corpus, &format!("team{index}"));
    }
    corpus.run_hintsmith(&["train", ".", "--evaluate", "--notes", "notes.tsv"]).assert_success();
    assert!(corpus.read_file("notes.tsv").contains("\treturn\tExact\tint\t"));
}

#[cfg(feature = "train")]
#[test]
fn never_typed_code_is_labelled_by_its_stubs() {
    let corpus = create_corpus("(zib, quop):\n    print(zib, quop)\n");
    let stubs =
        (0..30).map(|index| format!("def f{index}(zib: bytes, quop: float) -> None: ...\n"));
    corpus.write_file("typeshed/stubs/Team/lib.pyi", String::from_iter(stubs));
    let team_entry = format!("team a/team {} Team\n", commit_repository(&corpus, "team"));
    let command = ["train", ".", "--list", "list.txt", "--work-directory", "work", "--out"];

    corpus.write_file("list.txt", &team_entry);
    corpus
        .run_hintsmith(&[&command[..], &["none.bin"]].concat())
        .assert_rejected("no entry typeshed");

    let typeshed_entry =
        format!("typeshed python/typeshed {}\n", commit_repository(&corpus, "typeshed"));
    corpus.write_file("list.txt", &(team_entry + &typeshed_entry));
    let [first, cached] = ["first.bin", "cached.bin"].map(|name| {
        corpus.run_hintsmith(&[&command[..], &[name]].concat()).assert_success();
        corpus.root.join(name)
    });
    assert!(std::fs::read(&first).unwrap() == std::fs::read(cached).unwrap());

    assert_names_are_learned(&first);
}

#[cfg(feature = "train")]
#[test]
fn never_typed_code_is_labelled_by_a_later_commit() {
    let corpus = create_corpus("(zib, quop):\n    print(zib, quop)\n");
    let untyped = commit_repository(&corpus, "team");
    corpus.write_file("team/lib.py", create_corpus(TYPED_FUNCTION).read_file("team/lib.py"));
    let typed = commit_repository(&corpus, "team");
    corpus.write_file("list.txt", format!("team a/team {untyped} {typed}\n"));
    corpus.run_hintsmith(&["train", ".", "--list=list.txt", "--out=model.bin"]).assert_success();
    assert_names_are_learned(&corpus.root.join("model.bin"));
}

#[cfg(feature = "train")]
#[test]
fn dependencies_resolve_labels_unless_they_contain_the_project() {
    let corpus = create_corpus(TYPED_FUNCTION);
    let source = "import dep\ndef create() -> dep.Item:\n    return dep.Item()\n";
    corpus.write_file("site/dep/__init__.py", "class Item: ...\n");
    // The hash of a name decides which project is held out, here `team27`.
    for index in 8..28 {
        corpus.write_file(&format!("team{index}/lib.py"), source);
        commit_repository(&corpus, &format!("team{index}"));
    }
    let is_label_resolved = || {
        let args = ["train", ".", "--evaluate", "--dependencies=site", "--notes=notes.tsv"];
        corpus.run_hintsmith(&args).assert_success();
        corpus.read_file("notes.tsv").contains("\tcreate\treturn\tExact\t")
    };
    assert!(is_label_resolved());
    corpus.write_file("site/lib-stubs/__init__.pyi", "");
    assert!(!is_label_resolved());
    let args = ["train", ".", "--evaluate", "--dependencies=absent"];
    let output = corpus.run_hintsmith(&args);
    assert!(output.status == Some(2) && output.stderr.contains("cannot read absent"), "{output:?}");
}

#[cfg(feature = "train")]
#[track_caller]
fn assert_names_are_learned(model: &std::path::Path) {
    let project = Project::new(&[("a.py", "def g(quop, zib) -> None:\n    print(zib, quop)\n")]);
    project
        .run_hintsmith(&["annotate", "--write", "--model", model.to_str().unwrap()])
        .assert_success();
    assert!(project.read_file("a.py").starts_with("def g(quop: float, zib: bytes)"));
}
