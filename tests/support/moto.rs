//! `moto` on loopback, as the cloud of the real aws provider.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use super::{tools::installed, world::World};

/// Runs moto so that it sends the head and the body of an answer in one write. On a busy machine, the AWS SDK for Go
/// sometimes closes its connection once it has the head, and a body that comes later is then lost.
const SERVER: &str =
    "import moto.server, werkzeug.serving; werkzeug.serving.WSGIRequestHandler.wbufsize = -1; moto.server.main()";

/// The server ends when this is dropped.
pub struct Moto {
    server: Child,
    pub url: String,
}

impl Moto {
    /// Starts it, and points the world's jobs at it. Its S3 has the bucket `state`.
    pub fn serve(world: &mut World) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Command::new(installed("moto/bin/python3"))
            .args(["-c", SERVER, "--host", "127.0.0.1", "--port", &port.to_string()])
            .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let moto = Self { server, url: format!("http://127.0.0.1:{port}") };
        let listens =
            || TcpStream::connect(("127.0.0.1", port)).inspect_err(|_| std::thread::sleep(Duration::from_millis(100)));
        assert!((0..1200).any(|_| listens().is_ok()), "moto did not start");

        world.use_mirror(&installed("aws/plugins"));
        for (name, value) in [
            ("AWS_ENDPOINT_URL", moto.url.as_str()),
            ("AWS_ENDPOINT_URL_S3", moto.url.as_str()),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_DEFAULT_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ] {
            world.set(name, value);
        }
        moto.ask(world, "s3", "create_bucket(Bucket='state')");
        moto
    }

    /// Calls a method of a boto3 client, and gives what Python prints of the answer.
    pub fn ask(&self, world: &World, service: &str, call: &str) -> String {
        let code = format!("import boto3; print(boto3.client('{service}', endpoint_url='{}').{call})", self.url);
        let output = world.command(&installed("moto/bin/python3")).args(["-c", &code]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
