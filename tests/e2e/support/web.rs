//! An HTTP server on loopback that answers as a test tells it to, and remembers what it was asked.

use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde_json::Value;
use tiny_http::{Header, Response};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query; a whole URL if the server is being used as a proxy.
    pub target: String,
    headers: Vec<Header>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.headers
            .iter()
            .find(|header| header.field.equiv(name))
            .map(|header| header.value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<Header>,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, body.to_string())
            .header("content-type", "application/json; charset=utf-8")
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers
            .push(Header::from_bytes(name, value.to_string()).unwrap());
        self
    }
}

pub struct Web {
    pub url: String,
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Web {
    pub fn serve(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let web = Self {
            url: format!("http://{}", server.server_addr()),
            server,
            requests: Arc::default(),
        };
        let (server, requests) = (web.server.clone(), web.requests.clone());
        thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let request = Request {
                    method: incoming.method().to_string(),
                    target: incoming.url().to_owned(),
                    headers: incoming.headers().to_vec(),
                    body: std::io::read_to_string(incoming.as_reader()).unwrap(),
                };
                let Reply {
                    status,
                    headers,
                    body,
                } = answer(&request);
                requests.lock().push(request);
                let response = Response::from_data(body).with_status_code(status);
                let _ = incoming.respond(headers.into_iter().fold(response, Response::with_header));
            }
        });
        web
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
