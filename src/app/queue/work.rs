//! What the queue holds. Jobs are stored as JSON, which every later release must still read.

use serde::{Deserialize, Serialize};

use crate::github::{CommandRequest, Fingerprint, Push};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    #[serde(rename = "in")]
    InRepository { repository: Repository, task: Task },
    /// The App was added to these repositories.
    #[serde(rename = "welcome")]
    AddRepositories { repositories: Vec<Repository> },
    /// The App was removed from these repositories, or from all.
    #[serde(rename = "forget")]
    RemoveRepositories { repositories: Option<Vec<i64>> },
}

#[derive(Clone, Debug, Serialize, Deserialize, strum_macros::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Task {
    /// `push` is `None` if a user requested the review, which then repeats an earlier one.
    Review {
        number: u64,
        push: Option<Push>,
    },
    /// Every pull request that has this head.
    Rerun {
        head: String,
    },
    /// A merge queue has created this commit.
    #[serde(rename = "queued")]
    #[strum(serialize = "queued")]
    MergeQueue {
        head: String,
    },
    Close {
        number: u64,
    },
    #[serde(rename = "obey")]
    Command(CommandRequest),
    /// The settings may have changed.
    #[serde(rename = "consult")]
    #[strum(serialize = "consult")]
    ReloadSettings,
    /// A scheduled pull request is due.
    Schedule,
    Dismiss {
        number: u64,
        author: String,
        fingerprints: Vec<Fingerprint>,
        is_undone: bool,
    },
}

impl Work {
    /// Jobs with the same key run one at a time.
    pub fn get_concurrency_key(&self, installation: i64) -> String {
        let Self::InRepository { repository, task } = self else {
            return format!("installation {installation}");
        };
        match task {
            Task::Review { number, .. }
            | Task::Close { number }
            | Task::Dismiss { number, .. }
            | Task::Command(CommandRequest { number, .. }) => format!("{}#{number}", repository.id),
            // It must not wait for a scheduled run.
            Task::MergeQueue { .. } => format!("{}#queue", repository.id),
            Task::Rerun { .. } | Task::ReloadSettings | Task::Schedule => repository.id.to_string(),
        }
    }

    pub fn get_push(&self) -> Option<&Push> {
        match self {
            Self::InRepository { task: Task::Review { push, .. }, .. } => push.as_ref(),
            _ => None,
        }
    }

    /// Whether one run satisfies all identical requests that are queued before it starts.
    pub fn is_coalescible(&self) -> bool {
        matches!(self, Self::InRepository { task: Task::Review { push: None, .. }, .. })
    }

    /// For logs and metrics.
    pub fn get_kind(&self) -> &'static str {
        match self {
            Self::InRepository { task, .. } => task.into(),
            Self::AddRepositories { .. } => "welcome",
            Self::RemoveRepositories { .. } => "forget",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Append only: existing databases contain these values.
    const STORED_TASKS: &[(&str, &str)] = &[
        (
            r#"{"review":{"number":7,"push":{"head":"ab","before":null,"at":"2027-01-02T03:04:05Z"}}}"#,
            "review",
        ),
        (r#"{"review":{"number":7,"push":null}}"#, "review"),
        (r#"{"rerun":{"head":"ab"}}"#, "rerun"),
        (r#"{"queued":{"head":"ab"}}"#, "queued"),
        (r#"{"close":{"number":7}}"#, "close"),
        (r#""consult""#, "consult"),
        (r#""schedule""#, "schedule"),
        (r#"{"obey":{"command":"review","number":7,"author":"a","id":"1"}}"#, "command"),
        (r#"{"obey":{"command":"commit","number":7,"author":"a","id":"1-commit"}}"#, "command"),
        (
            r#"{"dismiss":{"number":7,"author":"a","fingerprints":["ab"],"is_undone":false}}"#,
            "dismiss",
        ),
    ];

    #[test]
    fn stored_jobs_can_be_read() {
        let parse_kind = |json: &str| serde_json::from_str::<Work>(json).unwrap().get_kind();
        assert_eq!(parse_kind(r#"{"forget":{"repositories":[1]}}"#), "forget");
        assert_eq!(
            parse_kind(r#"{"welcome":{"repositories":[{"id":1,"full_name":"a/b"}]}}"#),
            "welcome"
        );
        for (task, expected) in STORED_TASKS {
            let repository = r#"{"id":1,"full_name":"a/b"}"#;
            assert_eq!(
                parse_kind(&format!(r#"{{"in":{{"repository":{repository},"task":{task}}}}}"#)),
                *expected
            );
        }
    }
}
