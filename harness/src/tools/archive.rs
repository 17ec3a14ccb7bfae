//! Takes named binaries out of conda packages, Debian packages and release archives.

use std::{
    fs::{File, OpenOptions},
    io::{self, BufReader, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use super::Address;

/// Writes each of `binaries` into `folder`. The archive's own paths are never used.
pub(super) fn unpack(
    archive: File,
    url: &Address,
    binaries: &[&str],
    folder: &Path,
) -> io::Result<()> {
    let mut archive = BufReader::new(archive);
    if let [binary] = binaries
        && url.has_suffix(&format!("/{binary}"))
    {
        io::copy(&mut archive, &mut create_executable(&folder.join(binary))?).map(drop)
    } else if url.has_suffix(".conda") {
        let mut zip = zip::ZipArchive::new(archive)?;
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            if member.name_raw().starts_with(b"pkg-") {
                return unpack_tar(zstd::Decoder::new(member)?, binaries, folder);
            }
        }
        Err(io::Error::other("it has no pkg-*.tar.zst"))
    } else if url.has_suffix(".deb") {
        let mut deb = ar::Archive::new(archive);
        while let Some(member) = deb.next_entry() {
            let member = member?;
            if member.header().identifier() == b"data.tar.xz" {
                return unpack_tar(liblzma::read::XzDecoder::new(member), binaries, folder);
            }
        }
        Err(io::Error::other("it has no data.tar.xz"))
    } else if url.has_suffix(".tar.bz2") {
        let tar = bzip2::bufread::MultiBzDecoder::new(archive);
        unpack_tar(tar, binaries, folder)
    } else {
        let tar = flate2::bufread::GzDecoder::new(archive);
        unpack_tar(tar, binaries, folder)
    }
}

fn unpack_tar(tar: impl Read, binaries: &[&str], folder: &Path) -> io::Result<()> {
    let mut missing = binaries.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if entry.header().entry_type().is_file()
            && is_in_binary_folder(&path)
            && let Some(index) = missing.iter().position(|name| path.ends_with(name))
        {
            let name = missing.swap_remove(index);
            let mut binary = create_executable(&folder.join(name))?;
            io::copy(&mut entry, &mut binary)?;
        }
        if missing.is_empty() {
            return Ok(());
        }
    }
    let missing = missing.join(" or ");
    Err(io::Error::other(format!("it has no {missing}")))
}

fn is_in_binary_folder(path: &Path) -> bool {
    let folder = path.parent().unwrap_or(path);
    // Helm's archives have one folder, named for the platform.
    let is_a_platform = ["linux-", "darwin-"]
        .iter()
        .any(|it| folder.to_string_lossy().starts_with(it));
    folder.ends_with("bin") || folder.ends_with("envtest") || is_a_platform
}

fn create_executable(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o755)
        .open(path)
}
