//! A headless Chromium, driven by its DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Process;

const FLAGS: &str = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
    --disable-background-networking --no-proxy-server --remote-debugging-pipe \
    --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'";

pub struct Chromium {
    process: Process,
    messages: Receiver<Value>,
    session: Option<Value>,
    /// Since the last page began to load.
    events: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub fn with_width(width: u32) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let script =
            format!("exec chromium {FLAGS} --user-data-dir=\"$0\" 3<&0 4>&1 >/dev/null 2>&1");
        let mut command = Command::new("sh");
        command.args(["-c", &script]).arg(profile.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            for message in BufReader::new(output).split(0).map_while(Result::ok) {
                let _ = sender.send(serde_json::from_slice(&message).unwrap());
            }
        });
        let mut browser = Self {
            process: Process(child),
            messages,
            session: None,
            events: Vec::new(),
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        for domain in ["Page", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let screen = json!({"width": width, "height": 844, "deviceScaleFactor": 1, "mobile": true});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(Duration::from_secs(90));
        let message = message.expect("Chromium does not answer; ci/install installs it");
        self.events.push(message.clone());
        message
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.process.0.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        loop {
            let mut answer = self.receive();
            if answer["id"] == 1 {
                assert!(answer["error"].is_null(), "{method}: {answer}");
                return answer["result"].take();
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    fn load(&mut self, begin: impl FnOnce(&mut Self) -> Value) {
        self.events.clear();
        begin(self);
        while self.heard("Page.loadEventFired", "/timestamp").is_empty() {
            self.receive();
        }
    }

    pub fn open(&mut self, url: &str) {
        self.load(|browser| browser.call("Page.navigate", json!({"url": url})));
    }

    /// Clicks the first match of a selector, and waits for the page that it leads to.
    pub fn follow(&mut self, selector: &str) {
        let click = format!("document.querySelector({}).click()", json!(selector));
        self.load(|browser| browser.evaluate(&click));
    }

    /// One field of each event of a kind.
    pub fn heard(&self, method: &str, pointer: &str) -> Vec<String> {
        let events = self.events.iter().filter(|event| event["method"] == method);
        let fields = events.filter_map(|event| event["params"].pointer(pointer));
        fields
            .map(|field| field.as_str().map_or_else(|| field.to_string(), str::to_owned))
            .collect()
    }
}
