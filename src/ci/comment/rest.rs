//! Calls to a JSON API with a bearer token, for GitLab and Azure DevOps.
//!
//! Every address is made from the one that the CI system gave. No link or redirect in an answer is followed, so the
//! token and the report reach no other host.

use http::header::ACCEPT;
use http::{HeaderMap, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Failure;
use crate::error::{Error, Result};

pub struct Rest {
    service: &'static str,
    client: reqwest::Client,
    /// With no `/` at its end.
    root: String,
    token: String,
}

impl Rest {
    /// `client` must follow no redirects.
    pub fn new(
        service: &'static str,
        client: reqwest::Client,
        root: &str,
        token: String,
    ) -> Result<Self> {
        if !url::Url::parse(root).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(Error::new(format!("the address of {service} is no URL")));
        }
        Ok(Self {
            service,
            client,
            root: root.trim_end_matches('/').to_owned(),
            token,
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        Ok(self.get_with_headers(path).await?.0)
    }

    pub async fn get_with_headers<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<(T, HeaderMap), Failure> {
        let response = self.send(self.request(Method::GET, path)).await?;
        let headers = response.headers().clone();
        match response.json().await {
            Ok(answer) => Ok((answer, headers)),
            Err(error) => {
                let mut failure = Failure::transient(&error);
                failure.error.message = format!(
                    "the answer of {} cannot be read ({})",
                    self.service, failure.error.message
                );
                Err(failure)
            }
        }
    }

    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<(), Failure> {
        self.send(self.request(method, path).json(body)).await?;
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client
            .request(method, format!("{}{path}", self.root))
            .bearer_auth(&self.token)
            .header(ACCEPT, "application/json")
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response, Failure> {
        let sent = request.send().await;
        let response = sent.map_err(|error| Failure::transient(&error.without_url()))?;
        let status = response.status();
        // Azure DevOps answers a bad token with 203 and its sign-in page.
        if status.is_success() && status != StatusCode::NON_AUTHORITATIVE_INFORMATION {
            return Ok(response);
        }
        let headers = response.headers().clone();
        // The status says enough where the body is no JSON.
        let body: Value = response.json().await.unwrap_or_default();
        let message = explanation(status, &body);
        Err(Failure::answered(self.service, status, &headers, &message))
    }
}

fn explanation(status: StatusCode, body: &Value) -> String {
    let mut fields = ["message", "error_description", "error"].into_iter();
    match fields.find_map(|field| body.get(field)) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None if status.is_redirection() => "a redirect, which is not followed".to_owned(),
        None if status.is_success() => "a sign-in page".to_owned(),
        None => status.canonical_reason().unwrap_or_default().to_owned(),
    }
}
