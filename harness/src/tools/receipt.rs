//! A record of a cache entry's binaries as they were unpacked, to notice later damage.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "receipt.json";

#[derive(Serialize, Deserialize)]
struct Receipt {
    name: String,
    size: u64,
    modified: SystemTime,
    crc32: u32,
}

/// Records the present state of `binaries` in their folder.
pub(super) fn write(folder: &Path, binaries: &[&str]) -> io::Result<()> {
    let mut receipts = Vec::new();
    for name in binaries {
        receipts.push(Receipt::of(folder, name)?);
    }
    fs::write(folder.join(FILE_NAME), serde_json::to_vec(&receipts)?)
}

/// Whether the folder has a record, and every binary still matches it.
pub(super) fn is_intact(folder: &Path) -> bool {
    let Ok(receipts) = read(folder) else {
        return false;
    };
    receipts
        .iter()
        .all(|receipt| receipt.matches(folder).unwrap_or(false))
}

fn read(folder: &Path) -> io::Result<Vec<Receipt>> {
    let json = fs::read(folder.join(FILE_NAME))?;
    Ok(serde_json::from_slice(&json)?)
}

impl Receipt {
    fn of(folder: &Path, name: &str) -> io::Result<Self> {
        let file = File::open(folder.join(name))?;
        let metadata = file.metadata()?;
        let mut reader = flate2::CrcReader::new(file);
        io::copy(&mut reader, &mut io::sink())?;
        Ok(Self {
            name: name.to_owned(),
            size: metadata.len(),
            modified: metadata.modified()?,
            crc32: reader.crc().sum(),
        })
    }

    /// Reads the binary only if its modification time has changed, as after restoring a CI cache.
    fn matches(&self, folder: &Path) -> io::Result<bool> {
        let metadata = fs::metadata(folder.join(&self.name))?;
        if metadata.len() != self.size {
            return Ok(false);
        }
        if metadata.modified()? == self.modified {
            return Ok(true);
        }
        Ok(Self::of(folder, &self.name)?.crc32 == self.crc32)
    }
}
