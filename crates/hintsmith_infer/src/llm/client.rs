//! Sends prompts within the run's token and time limits. LLM errors never fail a run.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use super::parameters::{INITIAL_TOKEN_LIMIT, Parameters};
use super::response_cache::{self, CachedResponse};
use super::transport::{Completion, RequestError, Transport};
use super::{Answer, Endpoint, Prompt, Usage};

const MAX_CONCURRENT_REQUESTS: usize = 4;
const MAX_CONSECUTIVE_INVALID: u32 = 3;
/// A conservative estimate: code averages about 4 bytes per token.
const BYTES_PER_TOKEN: usize = 3;
/// For one prompt: the first request, and one for each adjustment that `Parameters` can need.
const MAX_REQUESTS_PER_PROMPT: usize = 8;

#[derive(Default)]
struct TokenBudget {
    usage: Usage,
    /// The maximum token cost of the requests in flight.
    reserved: u64,
    invalid_count: u32,
    consecutive_invalid: u32,
    /// Once set, no more requests are sent.
    stop_reason: Option<String>,
}

pub struct Client<'a> {
    endpoint: &'a Endpoint,
    transport: Transport<'a>,
    parameters: Cell<Parameters>,
    /// Notified when a request releases its reserved tokens.
    reservation_released: Notify,
    runtime: Runtime,
    budget: RefCell<TokenBudget>,
    deadline: Option<Instant>,
}

impl<'a> Client<'a> {
    /// The client must not be used inside another Tokio runtime.
    pub fn new(endpoint: &'a Endpoint) -> Result<Self> {
        Ok(Self {
            endpoint,
            transport: Transport::new(endpoint)?,
            parameters: Cell::default(),
            reservation_released: Notify::new(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            budget: RefCell::default(),
            deadline: endpoint.total_timeout.map(|time| Instant::now() + time),
        })
    }

    /// Returns one result for each of `prompts`, in order.
    pub fn send_prompts(&self, prompts: &[Prompt]) -> Vec<Option<Answer>> {
        let answers = stream::iter(prompts).map(|prompt| self.fetch_answer(prompt));
        self.runtime.block_on(answers.buffered(MAX_CONCURRENT_REQUESTS).collect())
    }

    /// Shuts down the client. Also returns the notes about failures.
    pub fn into_usage(self) -> (Usage, Vec<String>) {
        self.runtime.shutdown_background();
        let TokenBudget { usage, invalid_count, stop_reason, .. } = self.budget.into_inner();
        if let Some(directory) = self.endpoint.cache.as_ref().filter(|_| usage.requests > 0) {
            response_cache::trim_cache(directory).ok();
        }
        let fallback = "so hintsmith's own results are used for";
        let invalid_note = (invalid_count > 0).then(|| {
            format!(
                "{invalid_count} LLM answers were truncated or malformed, {fallback} their slots"
            )
        });
        let stop_note =
            stop_reason.map(|reason| format!("{reason}, {fallback} the unanswered slots"));
        (usage, invalid_note.into_iter().chain(stop_note).collect())
    }

    async fn fetch_answer(&self, prompt: &Prompt) -> Option<Answer> {
        let Endpoint { url, model, cache, .. } = self.endpoint;
        let request = prompt.build_request(model);
        let cached = cache
            .as_ref()
            .and_then(|path| CachedResponse::from_request(path, url, &request.to_string()).ok());
        if let Some(answer) =
            cached.as_ref().and_then(|file| Answer::parse(&file.read_text()?, prompt))
        {
            self.budget.borrow_mut().usage.cached += 1;
            return Some(answer);
        }
        let text = self.request_text(prompt, &request).await?;
        let answer = Answer::parse(&text, prompt);
        let mut budget = self.budget.borrow_mut();
        if answer.is_some() {
            budget.consecutive_invalid = 0;
            cached.and_then(|cached| cached.write_text(&text).ok());
        } else {
            budget.invalid_count += 1;
            budget.consecutive_invalid += 1;
            if budget.consecutive_invalid >= MAX_CONSECUTIVE_INVALID {
                budget.stop_reason.get_or_insert("the LLM repeatedly gave invalid answers".into());
            }
        }
        answer
    }

    /// Resends `request` while adjusting `parameters` can help. Truncated text is returned empty.
    async fn request_text(&self, prompt: &Prompt, request: &Value) -> Option<String> {
        let prompt_tokens = prompt.count_bytes().div_ceil(BYTES_PER_TOKEN) as u64;
        for _ in 0..MAX_REQUESTS_PER_PROMPT {
            let sent = self.reserve_tokens(prompt_tokens).await?;
            let result =
                self.transport.send_request(&sent.apply_to(request), self.get_timeout(sent)).await;
            self.record_usage(prompt_tokens, sent, result.as_ref().ok());
            // Concurrent requests may have adjusted them since `sent` was copied.
            let mut parameters = self.parameters.get();
            let should_resend = match &result {
                Ok(completion) if completion.is_truncated => {
                    parameters.adjust_after_truncation(sent, &completion.text)
                }
                Ok(_) => false,
                Err(error) => parameters.adjust_after_error(sent, error),
            };
            self.parameters.set(parameters);
            match result {
                _ if should_resend => {}
                Ok(Completion { is_truncated: true, .. }) => break,
                Ok(completion) => return Some(completion.text),
                Err(RequestError { description, .. }) => {
                    self.budget.borrow_mut().stop_reason.get_or_insert(description);
                    return None;
                }
            }
        }
        Some(String::new())
    }

    /// Reserves the maximum cost of a request, and returns its parameters. `None` ends all requests.
    async fn reserve_tokens(&self, prompt_tokens: u64) -> Option<Parameters> {
        let max_tokens = self.endpoint.max_tokens;
        loop {
            {
                let (mut budget, mut parameters) =
                    (self.budget.borrow_mut(), self.parameters.get());
                let used_tokens = budget.usage.prompt_tokens + budget.usage.completion_tokens;
                let available =
                    max_tokens.saturating_sub(used_tokens + budget.reserved + prompt_tokens);
                if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    budget
                        .stop_reason
                        .get_or_insert("the LLM exceeded its time limit for the job".into());
                } else if budget.reserved == 0 && available < INITIAL_TOKEN_LIMIT {
                    let reason =
                        format!("the LLM reached the limit of {max_tokens} tokens (--llm-tokens)");
                    budget.stop_reason.get_or_insert(reason);
                }
                if budget.stop_reason.is_some() {
                    return None;
                }
                if budget.reserved == 0 || parameters.token_limit <= available {
                    parameters.token_limit = parameters.token_limit.min(available);
                    budget.reserved += prompt_tokens + parameters.token_limit;
                    budget.usage.requests += 1;
                    return Some(parameters);
                }
            }
            // A request in flight usually costs much less than its reservation.
            self.reservation_released.notified().await;
        }
    }

    fn get_timeout(&self, parameters: Parameters) -> Duration {
        let timeout = self.endpoint.timeout.unwrap_or(parameters.get_default_timeout());
        let remaining =
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        remaining.map_or(timeout, |remaining| remaining.min(timeout))
    }

    /// Replaces a reservation with the server's token counts, or else with estimates.
    fn record_usage(&self, prompt_tokens: u64, sent: Parameters, completion: Option<&Completion>) {
        let mut budget = self.budget.borrow_mut();
        budget.reserved -= prompt_tokens + sent.token_limit;
        if let Some(completion) = completion {
            let estimate = match completion.is_truncated {
                true => sent.token_limit,
                false => completion.text.len().div_ceil(BYTES_PER_TOKEN) as u64,
            };
            budget.usage.prompt_tokens += completion.prompt_tokens.map_or(prompt_tokens, u64::from);
            budget.usage.completion_tokens +=
                completion.completion_tokens.map_or(estimate, u64::from);
        }
        self.reservation_released.notify_waiters();
    }
}
