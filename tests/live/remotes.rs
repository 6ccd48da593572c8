//! `remote.git` served by a real sshd, or by lighttpd with git's own HTTP backend, on loopback.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::support::web::free_port;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Local,
    Https,
    Ssh,
}

pub struct Remote<'a> {
    site: &'a Site,
    transport: Transport,
    port: u16,
    server: Option<Process>,
}

impl<'a> Remote<'a> {
    pub fn start(site: &'a Site, transport: Transport) -> Self {
        let mut remote = Self { site, transport, port: free_port(), server: None };
        site.git("status");
        match transport {
            Transport::Local => return remote,
            Transport::Https => remote.prepare_https(),
            Transport::Ssh => remote.prepare_ssh(),
        }
        remote.come_up();
        remote
    }

    /// The keys of the host config's `policy` that lead here.
    pub fn keys(&self) -> String {
        let (port, repository) = (self.port, self.site.path("remote.git"));
        match self.transport {
            Transport::Local => "git: remote.git".to_owned(),
            Transport::Https => format!(
                "git: 'https://localhost:{port}/git/remote.git', ca_file: tls.crt, token: {{file: token}}"
            ),
            Transport::Ssh => format!(
                "git: 'ssh://root@127.0.0.1:{port}{}', ssh_key: client, known_hosts: hosts",
                repository.display()
            ),
        }
    }

    pub fn go_down(&mut self) {
        if self.server.take().is_none() {
            std::fs::rename(self.site.path("remote.git"), self.site.path("away")).unwrap();
        }
    }

    pub fn come_up(&mut self) {
        let (program, flags) = match self.transport {
            Transport::Local => {
                return std::fs::rename(self.site.path("away"), self.site.path("remote.git"))
                    .unwrap();
            }
            Transport::Https => ("/usr/sbin/lighttpd", "-Df"),
            Transport::Ssh => ("/usr/sbin/sshd", "-Def"),
        };
        let server = Command::new(program)
            .arg(flags)
            .arg(self.site.path("server.conf"))
            .stderr(Stdio::null())
            .spawn();
        self.server =
            Some(Process(server.expect("the server is not installed; use ci/test --live")));
        eventually("the git server listens", || {
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    pub fn certify(&self, host: &str) {
        let root = self.site.path("").display().to_string();
        sh(&format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={host} -addext subjectAltName=DNS:{host} -keyout {root}tls.key -out {root}tls.crt"
        ));
    }

    fn prepare_https(&self) {
        let (root, port) = (self.site.path("").display().to_string(), self.port);
        self.certify("localhost");
        self.site.write("token", "t0ken-value\n");
        self.site.write("users", "oauth2:t0ken-value\n");
        let backend = format!("{}/git-http-backend", sh("git --exec-path").trim());
        self.site.write(
            "server.conf",
            format!(
                r#"server.modules = ("mod_openssl", "mod_auth", "mod_authn_file", "mod_alias", "mod_setenv", "mod_cgi")
                server.bind = "127.0.0.1"
                server.port = {port}
                server.document-root = "{root}work"
                ssl.engine = "enable"
                ssl.pemfile = "{root}tls.crt"
                ssl.privkey = "{root}tls.key"
                auth.backend = "plain"
                auth.backend.plain.userfile = "{root}users"
                auth.require = ("/" => ("method" => "basic", "realm" => "git", "require" => "valid-user"))
                alias.url = ("/git" => "{backend}")
                cgi.assign = ("" => "")
                setenv.set-environment = ("GIT_PROJECT_ROOT" => "{root}", "GIT_HTTP_EXPORT_ALL" => "1")
                "#
            ),
        );
    }

    fn prepare_ssh(&self) {
        let (root, port) = (self.site.path("").display().to_string(), self.port);
        for key in ["server", "client", "stranger"] {
            let made = Command::new("ssh-keygen")
                .args(["-q", "-N", "", "-t", "ed25519", "-f"])
                .arg(self.site.path(key))
                .status();
            assert!(made.unwrap().success());
        }
        std::fs::create_dir_all("/run/sshd").unwrap();
        self.site.write("hosts", format!("[127.0.0.1]:{port} {}", self.site.read("server.pub")));
        self.site.write(
            "server.conf",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {root}server\nAuthorizedKeysFile {root}client.pub\nPidFile none\n\
                 StrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nDisableForwarding yes\n\
                 ForceCommand git-upload-pack {root}remote.git\n"
            ),
        );
    }
}
