//! `annotate --interactive`: asks the open questions in the terminal.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use console::{Key, Term};
use dialoguer::Input;
use itertools::Itertools;

use super::answers_file::{format_answers, read_answers};
use super::run_with_spinner;
use super::text::{self, DIMMED, HEADING, TYPE, TextOutput, WARNING};
use crate::git::{escape_control_characters, format_count};
use hintsmith_engine::{Answer, AnswerSession, Question, SlotLocation};
use hintsmith_system::interrupt::{defer_interrupts, register_cleanup, wait_if_interrupted};

/// In the project root. It exists from the first answer until the annotations are written.
const SAVED_ANSWERS_NAME: &str = ".hintsmith-answers.json";
const MAX_LISTED_SLOTS: usize = 6;
const PROMPT: &str = "Number, type, Any, (s)kip or (q)uit";

pub(super) fn require_terminal() -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stderr().is_terminal(),
        "--interactive needs a terminal on standard input and standard error; \
         without one, use --format json and --answers"
    );
    Ok(())
}

/// The answers of a session that has not written its annotations yet.
pub(super) struct SavedAnswers(PathBuf);

impl SavedAnswers {
    pub fn new(root: &Path) -> Self {
        Self(root.join(SAVED_ANSWERS_NAME))
    }

    pub fn load_answers(&self) -> Result<Vec<Answer>> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        let answers = read_answers(&self.0)?;
        let count = format_count(answers.len(), "answer");
        eprintln!("Resuming with {count} from {SAVED_ANSWERS_NAME}.");
        Ok(answers)
    }

    fn save_answers(&self, answers: &[Answer]) -> Result<()> {
        let _critical_section = defer_interrupts();
        // Renaming replaces a symbolic link, and never leaves a truncated file.
        let mut file = tempfile::NamedTempFile::new_in(self.0.with_file_name(""))?;
        file.write_all(format_answers(answers).as_bytes())?;
        file.persist(&self.0)?;
        Ok(())
    }

    pub fn remove_file(&self) -> Result<()> {
        match self.0.exists() {
            true => fs::remove_file(&self.0),
            false => Ok(()),
        }
        .with_context(|| format!("cannot remove {}", self.0.display()))
    }
}

/// Returns when no question is left, or the user quits.
pub(super) fn ask_questions(session: &mut AnswerSession, saved: &SavedAnswers) -> Result<()> {
    let path = saved.0.clone();
    let print_resume_hint = move || {
        if path.exists() {
            let hint = "run the command again to continue";
            writeln!(io::stderr(), "\nThe answers are saved in {SAVED_ANSWERS_NAME}; {hint}.").ok();
        }
    };
    let _cleanup = register_cleanup(print_resume_hint.clone());
    run_prompts(session, saved).inspect_err(|_| {
        wait_if_interrupted();
        print_resume_hint();
    })
}

fn run_prompts(session: &mut AnswerSession, saved: &SavedAnswers) -> Result<()> {
    while let Some((question, count)) = session.find_next_question() {
        write_question(&mut anstream::stderr().lock(), &question, count)?;
        loop {
            let Some(reply) = read_reply(PROMPT)? else { return Ok(()) };
            let text = match (reply.as_str(), reply.parse::<usize>()) {
                ("q" | "quit", _) => return Ok(()),
                ("s" | "skip", _) => break session.skip_question(),
                ("", _) => continue,
                ("any", _) => "Any",
                (_, Ok(number)) => match question.candidates.get(number.wrapping_sub(1)) {
                    Some(candidate) => &candidate.text,
                    None => {
                        eprintln!("There is no candidate {number}.");
                        continue;
                    }
                },
                (text, _) => text,
            };
            if check_answer(session, &question, text)? {
                let describe_error = || format!("cannot write {}", saved.0.display());
                saved.save_answers(&session.export_answers()).with_context(describe_error)?;
                break;
            }
        }
    }
    Ok(())
}

/// Returns whether the answer is kept.
fn check_answer(session: &mut AnswerSession, question: &Question, text: &str) -> Result<bool> {
    let previous_count = session.count_annotations();
    let outcome = run_with_spinner(|progress| {
        progress("Checking");
        session.answer_question(question, text)
    })?;
    let failed = outcome.slots.iter().filter(|slot| slot.reason.is_some());
    let (pending, rejected): (Vec<_>, Vec<_>) = failed.partition(|slot| slot.is_pending);
    let out = &mut anstream::stderr();
    if !rejected.is_empty() {
        for (label, message) in text::describe_outcome(&outcome).iter().take(MAX_LISTED_SLOTS) {
            let message = escape_control_characters(message);
            out.write_wrapped(0, &format!("{WARNING}{label}:{WARNING:#} {message}"))?;
        }
        let passed_count = outcome.slots.len() - rejected.len();
        let prompt = format!("Keep it for the other {}? (y/n)", format_count(passed_count, "slot"));
        // Leaving this prompt keeps nothing that the user has not confirmed.
        if passed_count == 0
            || !read_reply(&prompt)?.is_some_and(|reply| reply.starts_with(['y', 'Y']))
        {
            session.undo_answer();
            return Ok(false);
        }
    }
    let added_count = session.count_annotations().saturating_sub(previous_count);
    writeln!(out, "Added {}.", format_count(added_count, "annotation"))?;
    if !pending.is_empty() {
        let slots = format_count(pending.len(), "slot");
        writeln!(out, "For {slots}, the checker first needs other answers.")?;
    }
    Ok(true)
}

/// `None` for Ctrl-C or Ctrl-D on an empty line. dialoguer would ignore Ctrl-D, and turn Ctrl-C
/// into a signal, so it gets the line only from the second key on.
fn read_reply(prompt: &str) -> Result<Option<String>> {
    let terminal = Term::stderr();
    terminal.write_str(&format!("{prompt}: "))?;
    let first = loop {
        match terminal.read_key_raw()? {
            // A Ctrl-D that is typed before the prompt arrives as NUL.
            Key::CtrlC | Key::Char('\u{4}' | '\0') => {
                terminal.write_line("")?;
                return Ok(None);
            }
            Key::Char(character) if !character.is_control() => break character,
            _ => {}
        }
    };
    terminal.clear_line()?;
    let input = Input::<String>::new().with_prompt(prompt).allow_empty(true);
    Ok(Some(input.with_initial_text(first).interact_text_on(&terminal)?.trim().to_owned()))
}

fn write_question(out: &mut impl TextOutput, question: &Question, count: usize) -> io::Result<()> {
    let Question { slots, code, candidates, .. } = question;
    let SlotLocation { path, line, entity, slot } = &slots[0];
    let title = match slots.iter().map(|other| &other.slot).unique().join(", ") {
        _ if slot == "return" => format!("What does {entity} return?"),
        names => format!("What is the type of {names}?"),
    };
    let details =
        format!("{}; {} left", format_count(slots.len(), "slot"), format_count(count, "question"));
    let title = escape_control_characters(&title);
    writeln!(out, "\n{HEADING}{title}{HEADING:#}  {DIMMED}{details}{DIMMED:#}")?;
    writeln!(out, "{}", escape_control_characters(&format!("{path}:{line}: {entity}")))?;
    for (number, text) in code {
        writeln!(out, "{DIMMED}{number:>5}{DIMMED:#}  {}", escape_control_characters(text))?;
    }
    let others = slots[1..].iter().map(|other| (&other.path, other.line, &other.entity)).dedup();
    let others = others.collect_vec();
    for (path, line, entity) in others.iter().take(MAX_LISTED_SLOTS) {
        writeln!(out, "{}", escape_control_characters(&format!("also {path}:{line}: {entity}")))?;
    }
    if others.len() > MAX_LISTED_SLOTS {
        writeln!(out, "and {} more", others.len() - MAX_LISTED_SLOTS)?;
    }
    writeln!(out)?;
    for (candidate, number) in candidates.iter().zip(1..) {
        let details = match &candidate.rejection {
            Some(reason) => format!("rejected: {reason}"),
            None => candidate.evidence.join("; "),
        };
        let details = format!("{:.0}%  {details}", candidate.confidence * 100.0);
        let [ty, details] = [&candidate.text, details.trim_end()].map(escape_control_characters);
        out.write_wrapped(
            2,
            &format!("{number}. {TYPE}{ty}{TYPE:#}  {DIMMED}{details}{DIMMED:#}"),
        )?;
    }
    Ok(())
}
