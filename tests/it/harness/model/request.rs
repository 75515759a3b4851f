//! A request as a script reads it, and the real API's reasons to refuse one.

use std::time::Instant;

use axum::http::{HeaderMap, header::AUTHORIZATION};
use serde_json::Value;

use super::{Protocol, anthropic, responses};

#[derive(Debug)]
pub struct Request {
    /// How many requests came before this one.
    pub index: usize,
    pub at: Instant,
    pub headers: HeaderMap,
    pub body: Value,
    pub(super) protocol: Protocol,
    /// The messages and tools of another protocol, as a chat completion has them.
    translated: Option<Value>,
}

#[derive(Debug, Clone)]
pub struct ToolResult {
    pub tool: String,
    pub content: String,
}

impl ToolResult {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.content).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

impl Request {
    pub(super) fn new(index: usize, protocol: Protocol, headers: HeaderMap, body: Value) -> Self {
        Self {
            index,
            at: Instant::now(),
            headers,
            protocol,
            translated: match protocol {
                Protocol::Completions => None,
                Protocol::Responses => Some(responses::as_chat(&body)),
                Protocol::Anthropic => Some(anthropic::as_chat(&body)),
            },
            body,
        }
    }

    fn as_chat(&self) -> &Value {
        self.translated.as_ref().unwrap_or(&self.body)
    }

    pub fn model(&self) -> &str {
        string(&self.body["model"])
    }

    pub fn bearer_key(&self) -> Option<&str> {
        let header = self.headers.get(AUTHORIZATION)?;
        header.to_str().ok()?.strip_prefix("Bearer ")
    }

    pub fn messages(&self) -> &[Value] {
        list(&self.as_chat()["messages"])
    }

    /// The text of each message of a role, oldest first.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let of_role = self.messages().iter().filter(|m| m["role"] == role);
        of_role.map(text).collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").join("\n")
    }

    /// The last user message.
    pub fn user_text(&self) -> String {
        self.texts("user").pop().unwrap_or_default()
    }

    /// The results since the last user message, oldest first.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        let mut turns = self.messages().rsplit(|message| message["role"] == "user");
        let mut calls: &[Value] = &[];
        let mut results = Vec::new();
        for message in turns.next().unwrap_or_default() {
            if message["role"] == "assistant" {
                calls = list(&message["tool_calls"]);
            } else if let Some(call) = calls.iter().find(|c| c["id"] == message["tool_call_id"]) {
                results.push(ToolResult {
                    tool: function_name(call).to_owned(),
                    content: text(message),
                });
            }
        }
        results
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let offered = list(&self.as_chat()["tools"]);
        offered.iter().map(function_name).collect()
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools().contains(&tool)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.model().is_empty() || self.messages().is_empty() {
            return Err("'model' and 'messages' are required".into());
        }
        if self.body["stream"] != true {
            return Err("this server only streams".into());
        }
        match self.protocol {
            Protocol::Completions if self.body["tools"].as_array().is_some_and(Vec::is_empty) => {
                return Err("'tools' is an empty array".into());
            }
            Protocol::Completions => {}
            Protocol::Responses => responses::validate(self)?,
            Protocol::Anthropic => anthropic::validate(self)?,
        }
        self.tools().into_iter().try_for_each(check_tool_name)?;
        let mut unanswered: Vec<&str> = Vec::new();
        for message in self.messages() {
            if message["role"] == "tool" {
                let id = string(&message["tool_call_id"]);
                let call = unanswered.iter().position(|open| *open == id);
                unanswered.remove(call.ok_or(format!("the tool result {id:?} follows no call"))?);
            } else if unanswered.is_empty() {
                unanswered = call_ids(message)?;
            } else {
                break;
            }
        }
        match unanswered.first() {
            Some(id) => Err(format!("the tool call {id:?} has no result")),
            None => Ok(()),
        }
    }
}

fn call_ids(message: &Value) -> Result<Vec<&str>, String> {
    let calls = list(&message["tool_calls"]);
    if calls.is_empty() && message["tool_calls"].is_array() {
        return Err("'tool_calls' is an empty array".into());
    }
    if calls.is_empty() && message["content"].is_null() {
        return Err("a message has neither 'content' nor 'tool_calls'".into());
    }
    let mut ids = Vec::new();
    for call in calls {
        check_tool_name(function_name(call))?;
        if !call["id"].is_string() || !call["function"]["arguments"].is_string() {
            return Err("a tool call's 'id' and 'arguments' must be strings".into());
        }
        ids.push(string(&call["id"]));
    }
    Ok(ids)
}

fn check_tool_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if (1..=64).contains(&name.len()) && name.chars().all(allowed) {
        Ok(())
    } else {
        Err(format!("the tool name {name:?} is not valid"))
    }
}

fn function_name(tool: &Value) -> &str {
    string(&tool["function"]["name"])
}

fn text(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().map(|part| string(&part["text"])).collect(),
        content => string(content).to_owned(),
    }
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
