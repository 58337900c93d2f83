//! The status page as Chromium shows it. `.ci/browser` enables these tests, and starts the browser.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::await_row;
use super::http::{HTTP, get, url};
use crate::server::Server;

const MARKUP: &str = "</td><img src=x onerror=alert(1)><script>alert(2)</script>&lt;";

const SHOP: &str = "
    CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE, country text);
    CREATE TABLE orders (id int PRIMARY KEY, user_id int, status text, total numeric)
        SPLIT ON (2000, 5000, 12000, 16000, 19000);
    CREATE TABLE events (id int PRIMARY KEY, kind text, detail text) SALT_BUCKETS = 16;
    CREATE INDEX users_by_country ON users (country);
    CREATE LOCAL INDEX orders_by_status ON orders (status);
    INSERT INTO users SELECT n, n || '@a.invalid', 'c' || n % 40 FROM generate_series(1, 3000) n;
    INSERT INTO orders SELECT n, n % 3000, 's' || n % 900, n FROM generate_series(1, 20000) n;
    INSERT INTO events SELECT n, 'k' || n % 7, md5(n::text) FROM generate_series(1, 30000) n";

pub fn trials() -> Vec<libtest_mimic::Trial> {
    match env::var_os("CHROMIUM") {
        Some(_) => trials![the_page_shows_a_busy_server, markup_in_names_stays_text],
        None => Vec::new(),
    }
}

/// One tab, driven by DevTools' protocol.
struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    tab: Option<Value>,
    events: Vec<Value>,
    profile: TempDir,
}

impl Browser {
    fn visit(url: &str) -> Browser {
        let profile = TempDir::new().unwrap();
        let mut process = Command::new("bash")
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/browser"), "start"])
            .arg(profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(profile.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Browser { process, replies, tab: None, events: Vec::new(), profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.tab = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280);
        browser.events.clear();
        browser.call("Page.navigate", json!({ "url": url }));
        while browser.evaluate("location.host && document.readyState") != "complete" {
            thread::sleep(Duration::from_millis(20));
        }
        browser
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": parameters });
        self.tab.iter().for_each(|tab| request["sessionId"] = tab.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let log = || fs::read_to_string(self.profile.path().join("log")).unwrap();
            assert_eq!(bytes.pop(), Some(0), "the browser has gone: {}", log());
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            assert_ne!(message["method"], "Page.javascriptDialogOpening", "a script has run");
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn evaluate(&mut self, script: &str) -> Value {
        let parameters = json!({ "expression": script, "returnByValue": true });
        let mut outcome = self.call("Runtime.evaluate", parameters);
        assert!(outcome["exceptionDetails"].is_null(), "{script}: {outcome}");
        outcome["result"]["value"].take()
    }

    /// What each of these elements shows, with single spaces.
    fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let script = format!(r"{all}.map(it => (it.innerText ?? '').replace(/\s+/g, ' ').trim())");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    #[track_caller]
    fn expect_row(&mut self, list: &str, parts: &[&str]) {
        let rows = self.texts(&format!("#{list} tbody tr"));
        let is_it = |row: &String| parts.iter().all(|part| row.contains(part));
        assert!(rows.iter().any(is_it), "no {parts:?} in {rows:#?}");
    }

    fn resize(&mut self, width: u32) {
        let size =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// It has fetched only the page and perhaps an icon, and its policy has had nothing to refuse.
    fn expect_no_more_than(&mut self, url: &str) {
        assert_eq!(self.texts("script, img, iframe, link, [style], [onerror]"), [""; 0]);
        let is_icon = |it: &Value| it.to_string().contains("favicon.ico");
        let of =
            |method| self.events.iter().filter(move |it| it["method"] == method && !is_icon(it));
        let fetched = of("Network.requestWillBeSent").map(|it| &it["params"]["request"]["url"]);
        assert_eq!(fetched.collect::<Vec<_>>(), [url]);
        assert_eq!(of("Log.entryAdded").next(), None);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its input does, which waiting closes.
        let _ = self.process.wait();
    }
}

fn the_page_shows_a_busy_server() {
    let server = Server::with(&[HTTP]);
    let [mut client, mut holder, mut waiter] = [(); 3].map(|()| server.connect());
    client.lines(SHOP);
    client.lines("SELECT kind, count(*) FROM events GROUP BY 1");
    let deadline = Instant::now() + Duration::from_secs(120);
    // Until the charts have several points.
    for round in 1.. {
        client.lines(&format!("SELECT * FROM orders WHERE user_id = {round} ORDER BY total"));
        for key in 0..round % 40 * 3 {
            client.lines(&format!("SELECT email FROM users WHERE id = {key}"));
        }
        client.lines(&format!("UPDATE orders SET total = total + 1 WHERE status = 's{round}'"));
        let page = get(&server, "/");
        let line = page.split("<polyline points=").nth(1).and_then(|it| it.split('>').next());
        if line.is_some_and(|points| points.matches(',').count() >= 8) {
            break;
        }
        assert!(Instant::now() < deadline, "{page}");
    }
    client.lines("SET index_build_rate = 100; CREATE INDEX events_by_kind ON events (kind) ASYNC");
    holder.lines("BEGIN; UPDATE users SET country = 'nl' WHERE id = 7");
    waiter.query("DELETE FROM users WHERE id = 7").send();
    await_row(&mut client, "SELECT count(*) FROM pg_locks WHERE NOT granted", "1");
    await_row(&mut client, "SELECT tuples_done > 0 FROM pg_stat_progress_create_index", "t");

    let mut browser = Browser::visit(url(&server));
    assert_eq!(browser.texts("header .health"), ["Healthy"]);
    assert_eq!(browser.texts("#load polyline").len(), 4);
    browser.expect_row("running", &["idle in transaction", "UPDATE users SET country = 'nl'"]);
    browser.expect_row("running", &["waiting tuple lock, behind", "DELETE FROM users"]);
    browser.expect_row("builds", &["events_by_kind", "scanning table"]);
    browser.expect_row(
        "full-scans",
        &["user_id = $1", "CREATE INDEX ON public.orders (user_id, total)"],
    );
    browser.expect_row("tables", &["postgres.public.orders", "6 ranges", " kB"]);
    browser.expect_row("tables", &["events", "16 buckets"]);
    browser.expect_row("tables", &["orders_by_status local"]);
    assert_eq!(browser.texts("#unused td:first-child"), ["users_by_country"]);

    for (scheme, background) in [("light", "rgb(246, 245, 242)"), ("dark", "rgb(18, 19, 22)")] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        assert_eq!(browser.evaluate("getComputedStyle(document.body).backgroundColor"), background);
        if let Some(folder) = env::var_os("SCREENSHOTS") {
            let shot =
                browser.call("Page.captureScreenshot", json!({ "captureBeyondViewport": true }));
            let image = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
            fs::write(Path::new(&folder).join(format!("{scheme}.png")), image).unwrap();
        }
    }
    browser.resize(390);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 390);
    browser.expect_no_more_than(url(&server));
}

fn markup_in_names_stays_text() {
    let server = Server::with(&[HTTP]);
    let mut client = server.connect();
    let name = format!("\"{MARKUP}\"");
    client.lines(&format!(
        "CREATE SCHEMA {name}; SET search_path = {name}; \
         CREATE TABLE {name} (k int PRIMARY KEY, {name} int, v int); \
         CREATE INDEX \"<b onclick='1'>\" ON {name} (v); INSERT INTO {name} VALUES (1, 2, 3)"
    ));
    client.lines("BEGIN");
    let query = format!("SELECT v FROM {name} WHERE {name} = ");
    client.lines(&format!("{query}2"));

    let mut browser = Browser::visit(url(&server));
    browser.expect_row("tables", &[&format!("postgres.{MARKUP}.{MARKUP}")]);
    browser.expect_row("unused", &["<b onclick='1'>", MARKUP]);
    browser.expect_row("running", &[&format!("{query}2")]);
    browser.expect_row("full-scans", &[&query, &format!("CREATE INDEX ON {name}.{name} ({name})")]);
    assert_eq!(browser.texts("b"), [""; 0]);
    browser.expect_no_more_than(url(&server));

    // Had markup got in, the policy would have stopped it.
    let inject = "document.body.append(Object.assign(document.createElement('script'), \
                  { text: 'document.title = 1' })); document.title";
    assert_eq!(browser.evaluate(inject), "bennu status");
}
