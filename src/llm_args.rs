//! The options that name an LLM endpoint. The doc comments of `EndpointArgs` are the help text.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hintsmith_infer::llm::Endpoint;
use reqwest::Url;

/// There is no flag for the key, since arguments are visible in the process list.
const KEY_VARIABLE: &str = "HINTSMITH_LLM_API_KEY";

#[derive(Clone, clap::Args)]
pub struct EndpointArgs {
    /// Send uncertain code to this OpenAI-compatible API, such as http://localhost:8080/v1.
    /// Its key is read from HINTSMITH_LLM_API_KEY
    #[arg(long, env = "HINTSMITH_LLM_URL", hide_env_values = true, value_name = "URL")]
    llm_url: Option<String>,
    /// The name of the LLM
    #[arg(long, env = "HINTSMITH_LLM_MODEL", value_name = "NAME")]
    llm_model: Option<String>,
    /// The maximum number of LLM tokens for one run
    #[arg(long, env = "HINTSMITH_LLM_TOKENS", value_name = "N", default_value_t = 200_000)]
    llm_tokens: u64,
    /// Stop querying the LLM when one request takes this long [default: 120, and up to 600 for a
    /// reasoning model]
    #[arg(long, env = "HINTSMITH_LLM_TIMEOUT", value_name = "SECONDS")]
    llm_timeout: Option<u32>,
}

impl EndpointArgs {
    /// `None` without a URL. Errors quote no values, since any of them could be a misplaced secret.
    pub fn build_endpoint(&self) -> Result<Option<Endpoint>> {
        let Some(url) = trim_nonempty(self.llm_url.as_deref()) else { return Ok(None) };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--llm-url must be a URL such as http://localhost:8080/v1")?;
        ensure!(
            url.authority().find('@').is_none() && url.query().or(url.fragment()).is_none(),
            "--llm-url cannot contain a user, a password or a query; put the key in {KEY_VARIABLE}"
        );
        let model =
            trim_nonempty(self.llm_model.as_deref()).context("--llm-url needs --llm-model")?;
        let key = trim_nonempty(env::var(KEY_VARIABLE).ok().as_deref());
        ensure!(
            key.iter().flat_map(|key| key.bytes()).all(|byte| byte.is_ascii_graphic()),
            "{KEY_VARIABLE} must contain only printable ASCII characters, without spaces"
        );
        ensure!(self.llm_timeout != Some(0), "--llm-timeout must be at least 1");
        let url = url.as_str().trim_end_matches('/').trim_end_matches("/chat/completions");
        Ok(Some(Endpoint {
            url: url.to_owned(),
            model,
            key,
            max_tokens: self.llm_tokens,
            timeout: self.llm_timeout.map(|seconds| Duration::from_secs(seconds.into())),
            total_timeout: None,
            cache: find_user_cache_directory().map(|directory| directory.join("hintsmith/llm")),
        }))
    }
}

/// Workflows, Compose and Kubernetes pass a missing value as an empty one.
fn trim_nonempty(value: Option<&str>) -> Option<String> {
    value.map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
}

pub(crate) fn find_user_cache_directory() -> Option<PathBuf> {
    let get_directory =
        |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    get_directory("XDG_CACHE_HOME").or_else(|| match cfg!(windows) {
        true => get_directory("LOCALAPPDATA"),
        false => Some(env::home_dir()?.join(".cache")),
    })
}
