//! What must hold. Each rule's file has its wording, what violates it, and how much that counts.

mod contents;
mod refusal;

pub(super) mod apply_changes;
pub(super) mod apply_refused;
pub(super) mod client_refused;
pub(super) mod crd_removed;
pub(super) mod create_changes;
pub(super) mod create_refused;
pub(super) mod data_lost;
pub(super) mod default_appears;
pub(super) mod dry_run_disagrees;
pub(super) mod edit_refused;
pub(super) mod field_stays;
pub(super) mod install_refused;
pub(super) mod move_refused;
pub(super) mod number_overflows;
pub(super) mod ownership_erased;
pub(super) mod scale_broken;
pub(super) mod select_refused;
pub(super) mod stale_version;
pub(super) mod stored_version;
pub(super) mod too_new;
pub(super) mod unpublished;
pub(super) mod unreadable;
pub(super) mod version_unserved;
pub(super) mod view_changes;
pub(super) mod write_refused;

use super::violation::Violation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Severity {
    Error,
    /// Expected of any such change.
    Note,
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Note => "note",
        }
    }
}

pub(crate) struct Definition {
    /// Its name in reports and ignore files, which never changes.
    pub id: &'static str,
    pub title: &'static str,
    pub hits: &'static str,
    pub remedy: &'static str,
    /// Whether the old release cannot have such a violation by itself.
    pub(super) takes_two_releases: fn(&Violation) -> bool,
    /// Whether the first violation, of this rule, is only a consequence of the second.
    pub(super) follows_from: fn(&Violation, &Violation) -> bool,
}

macro_rules! rules {
    ($($variant:ident => $module:ident,)*) => {
        /// Named for its violation, worst first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Rule { $($variant,)* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn definition(self) -> &'static Definition {
                match self { $(Self::$variant => &$module::DEFINITION,)* }
            }
        }
    };
}

rules! {
    InstallRefused => install_refused,
    CrdRemoved => crd_removed,
    StoredVersion => stored_version,
    Unreadable => unreadable,
    StaleVersion => stale_version,
    ApplyRefused => apply_refused,
    MoveRefused => move_refused,
    OwnershipErased => ownership_erased,
    WriteRefused => write_refused,
    EditRefused => edit_refused,
    ScaleBroken => scale_broken,
    SelectRefused => select_refused,
    DataLost => data_lost,
    FieldStays => field_stays,
    ApplyChanges => apply_changes,
    DryRunDisagrees => dry_run_disagrees,
    Unpublished => unpublished,
    ClientRefused => client_refused,
    VersionUnserved => version_unserved,
    CreateRefused => create_refused,
    TooNew => too_new,
    CreateChanges => create_changes,
    NumberOverflows => number_overflows,
    ViewChanges => view_changes,
    DefaultAppears => default_appears,
}

impl Rule {
    /// Whether it is about an object that the schema of its own version refuses.
    pub(super) fn refuses_an_object(self) -> bool {
        matches!(
            self,
            Self::ApplyRefused | Self::WriteRefused | Self::EditRefused | Self::CreateRefused
        )
    }

    /// Whether it is tried on another Kubernetes than the other rules are.
    pub(super) fn has_its_own_minor(self) -> bool {
        self == Self::TooNew
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_rule() {
        let manual = include_str!("../../../../docs/check.md");
        for rule in Rule::ALL {
            let row = format!("| `{}` |", rule.definition().id);
            assert!(manual.contains(&row), "{rule:?}");
        }
    }
}
