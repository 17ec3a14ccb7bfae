//! Takes named binaries out of conda packages and envtest archives.

use std::{
    fs::{File, OpenOptions},
    io::{self, BufReader, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

/// Writes each of `binaries` into `folder`. The archive's own paths are never used.
pub(super) fn unpack(archive: File, url: &str, binaries: &[&str], folder: &Path) -> io::Result<()> {
    let archive = BufReader::new(archive);
    if url.ends_with(".conda") {
        let mut zip = zip::ZipArchive::new(archive)?;
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            if member.name_raw().starts_with(b"pkg-") {
                return unpack_tar(zstd::Decoder::new(member)?, binaries, folder);
            }
        }
        Err(io::Error::other("it has no pkg-*.tar.zst"))
    } else if url.ends_with(".tar.bz2") {
        unpack_tar(
            bzip2::bufread::MultiBzDecoder::new(archive),
            binaries,
            folder,
        )
    } else {
        unpack_tar(flate2::bufread::GzDecoder::new(archive), binaries, folder)
    }
}

fn unpack_tar(tar: impl Read, binaries: &[&str], folder: &Path) -> io::Result<()> {
    let mut missing = binaries.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let in_place = path
            .parent()
            .is_some_and(|parent| parent.ends_with("bin") || parent.ends_with("envtest"));
        let wanted = missing.iter().position(|name| path.ends_with(name));
        if let Some(index) = wanted.filter(|_| in_place && entry.header().entry_type().is_file()) {
            let path = folder.join(missing.swap_remove(index));
            io::copy(
                &mut entry,
                &mut OpenOptions::new()
                    .write(true)
                    .create_new(true)
                    .mode(0o755)
                    .open(path)?,
            )?;
        }
        if missing.is_empty() {
            return Ok(());
        }
    }
    Err(io::Error::other(format!(
        "it has no {}",
        missing.join(" or ")
    )))
}
