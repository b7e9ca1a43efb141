//! The listening socket: loopback TCP, or a Unix socket that only its owner can open.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use mio::event::Source;
use mio::net::{TcpListener, UnixListener};

use crate::engine::Origin;
use crate::source::name_of;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// 0 takes any free port.
    Port(u16),
    Path(PathBuf),
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Port(port) => write!(out, "{}:{port}", Ipv4Addr::LOCALHOST),
            Self::Path(path) => out.write_str(&name_of(path)),
        }
    }
}

pub trait Stream: Read + Write + Source + Send {}

impl<T: Read + Write + Source + Send> Stream for T {}

pub enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener, PathBuf),
}

impl Socket {
    pub fn bind(address: &Address) -> Result<Self> {
        let path = match address {
            Address::Port(port) => {
                return Ok(Self::Tcp(TcpListener::bind((Ipv4Addr::LOCALHOST, *port).into())?));
            }
            Address::Path(path) => path,
        };
        if let Ok(existing) = path.symlink_metadata() {
            match existing
                .file_type()
                .is_socket()
                .then(|| std::os::unix::net::UnixStream::connect(path))
            {
                Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    fs::remove_file(path)?
                }
                Some(_) => bail!("another server is using that socket"),
                None => bail!("a file of that name exists"),
            }
        }
        // The socket gets its mode inside a private folder, so there is no moment when others can connect.
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let private = tempfile::Builder::new()
            .prefix(".")
            .rand_bytes(4)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(folder)?;
        let draft = folder.join(private.path().file_name().unwrap_or_default()).join("s");
        let listener = UnixListener::bind(&draft)?;
        fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
        fs::hard_link(&draft, path)?;
        Ok(Self::Unix(listener, path.clone()))
    }

    pub fn address(&self) -> io::Result<Address> {
        match self {
            Self::Tcp(listener) => {
                listener.local_addr().map(|address| Address::Port(address.port()))
            }
            Self::Unix(_, path) => Ok(Address::Path(path.clone())),
        }
    }

    pub fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(listener) => listener,
            Self::Unix(listener, _) => listener,
        }
    }

    pub fn accept(&self) -> io::Result<(Box<dyn Stream>, Origin)> {
        match self {
            Self::Tcp(listener) => {
                let (stream, peer) = listener.accept()?;
                stream.set_nodelay(true)?;
                Ok((
                    Box::new(stream),
                    Origin::Tcp {
                        address: peer.to_string(),
                        local_address: listener.local_addr()?.to_string(),
                    },
                ))
            }
            Self::Unix(listener, path) => {
                Ok((Box::new(listener.accept()?.0), Origin::Unix { path: name_of(path) }))
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Self::Unix(_, path) = self {
            let _ = fs::remove_file(path);
        }
    }
}
