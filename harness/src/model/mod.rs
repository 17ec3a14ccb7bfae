//! Kubernetes as data: versions, objects, requests and how objects differ. No I/O.

pub(crate) mod absence;
mod account;
mod call;
mod clients;
pub(crate) mod content;
pub(crate) mod diff;
mod etcd;
mod field_path;
pub(crate) mod helm;
mod json;
mod naming;
mod net;
mod noise;
pub(crate) mod owners;
mod path_pattern;
pub(crate) mod protobuf;
mod resource;
mod secret;
mod selector;
pub(crate) mod service;
mod shard;
mod usage;
mod version;

pub use self::version::{Minor, VersionError};
pub(crate) use self::{
    account::{ADMINISTRATOR, service_account, subject_of_token},
    call::{ApiVerb, Call, ObjectKey, object_in, query},
    clients::{ClientVersions, HelmMajor, Release},
    etcd::{EtcdPin, OLD_ETCD, OLDEST_FULL_ETCD, USUAL_ETCD},
    field_path::{FieldPath, Segment},
    json::{Json, JsonMap},
    naming::{NamesInRun, Naming},
    net::{Delta, NetChange},
    noise::{KnownNoise, Noise, NoiseLog, SUFFIX_LENGTH},
    path_pattern::PathPattern,
    resource::{
        ACCESS_REVIEWS, AGGREGATED_DISCOVERY, CRDS, Resource, escape, group_version_path,
        split_api_version,
    },
    secret::SecretValue,
    shard::Shard,
    usage::Usage,
    version::{Selection, VersionRange},
};
