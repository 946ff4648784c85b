//! URLs of lines at the analyzed commit.

use git2::Oid;

use super::api::encode_url_path;

#[derive(Clone, Default)]
pub struct Permalinks {
    blob_url: String,
}

impl Permalinks {
    /// `repository` is `owner/name`. A fork's commit is also visible in the base repository.
    pub fn new(server_url: &str, repository: &str, commit: Oid) -> Self {
        let server_url = server_url.trim_end_matches('/');
        Self { blob_url: format!("{server_url}/{repository}/blob/{commit}") }
    }

    pub(super) fn format_url(&self, path: &str, line: u32) -> String {
        format!("{}/{}#L{line}", self.blob_url, encode_url_path(path))
    }
}
