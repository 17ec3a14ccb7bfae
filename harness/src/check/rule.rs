//! What must hold, and what it means if it does not.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Error,
    /// Expected of any such change.
    Note,
}

impl Severity {
    pub fn word(self) -> &'static str {
        if self == Self::Error { "error" } else { "note" }
    }
}

pub(crate) struct Wording {
    /// Its name in reports and ignore files, which never changes.
    pub id: &'static str,
    pub title: &'static str,
    pub hits: &'static str,
    pub remedy: &'static str,
}

macro_rules! rules {
    ($($variant:ident, $id:literal, $title:literal, $hits:literal, $remedy:literal;)*) => {
        /// Named for its breach, worst first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Rule { $($variant,)* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn wording(self) -> Wording {
                match self {
                    $(Self::$variant => Wording { id: $id, title: $title, hits: $hits, remedy: $remedy },)*
                }
            }
        }
    };
}

rules! {
    InstallRefused, "install-refused", "The CRD does not install",
        "everyone who installs this release",
        "correct what the server names; a change of scope needs a new CRD";
    StoredVersion, "stored-version", "The CRD drops a version that objects are stored at",
        "clusters that once ran a release which stored that version",
        "keep it listed with `served: false`, or have users rewrite every object and trim `status.storedVersions` first";
    Unreadable, "unreadable", "A stored object cannot be read",
        "every client at that version, and all who list the kind",
        "keep the version that it is stored at, and have the conversion webhook accept every valid object";
    StaleVersion, "stale-version", "After a storage migration, managedFields still names a removed version",
        "objects that anyone wrote at that version: apply fails, and any other write erases all ownership",
        "keep the version listed with `served: false`, or rewrite those entries before it goes";
    ApplyRefused, "apply-refused", "An unchanged manifest no longer applies",
        "GitOps tools, which apply or dry-run each manifest again and again",
        "accept what the old schema accepted, or tighten it only in a new version";
    MoveRefused, "move-refused", "A valid manifest does not apply to an object written at another version",
        "users who change a manifest's apiVersion",
        "declare the field in every version, since the server converts to each one in managedFields; or add a conversion webhook";
    OwnershipErased, "ownership-erased", "A write erases other managers' ownership",
        "users of server-side apply: conflicts go unseen, and fields dropped from a manifest stay",
        "give every version the same fields and defaults, or add a conversion webhook";
    WriteRefused, "write-refused", "A write that has nothing to do with the field is refused",
        "controllers that set a label, a finalizer or the status of a stored object",
        "correct stored objects before the upgrade, or require a Kubernetes that ratchets validation (1.30; for status 1.33)";
    DataLost, "data-lost", "Stored data is lost",
        "users who set these fields",
        "declare the fields in every version and release, or carry them through a conversion webhook";
    FieldStays, "field-stays", "What a manifest drops stays in the object",
        "users who remove such a field or item in their first apply after the upgrade",
        "keep the list or map type, or have users apply their whole manifests once before they remove anything";
    ApplyChanges, "apply-changes", "Applying an unchanged manifest changes the object",
        "GitOps tools, which report drift, and controllers, which act on the change",
        "keep the old default, and make conversions return what they were given";
    DryRunDisagrees, "dry-run-disagrees", "A dry-run and the real write disagree",
        "tools that preview or validate with a dry-run",
        "make the conversion webhook give the same answer every time";
    Unpublished, "unpublished", "Discovery or OpenAPI lacks the CRD, or is unusable",
        "kubectl, Helm and every client that reads them",
        "give each CRD of a group names of its own, and simplify the part of the schema that is named";
    ClientRefused, "client-refused", "A common client cannot install the CRD",
        "users who install with that client",
        "if it is too large, drop descriptions, or tell users to install with `kubectl apply --server-side`";
    VersionUnserved, "version-unserved", "A version is no longer served",
        "every manifest and client that still uses it",
        "mark it `deprecated` for a release first, and say so in the release notes";
    CreateRefused, "create-refused", "A manifest that was valid can no longer create an object",
        "users who deploy it to a new namespace or cluster, or restore a backup",
        "say so in the release notes, or tighten the schema only in a new version";
    DefaultAppears, "default-appears", "Stored objects gain a field",
        "tools that compare objects with their manifests",
        "none, if the default is meant for existing objects too";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_rule() {
        for rule in Rule::ALL {
            assert!(
                include_str!("../../../docs/check.md")
                    .contains(&format!("| `{}` |", rule.wording().id)),
                "{rule:?}"
            );
        }
    }
}
