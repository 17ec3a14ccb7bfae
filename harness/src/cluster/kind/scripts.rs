//! The shell scripts that run in a node. They use only what both kindest/node and our own image
//! have.

pub(super) const CONFIG: &str = "/kind/kubeadm.conf";

/// Prints the Kubernetes version and any etcd tag. Also creates the files that [`CRASHED`] dates
/// pods by.
pub(super) const IMAGE_FACTS: &str = "mkdir -p /kind/patches /kind/since; cd /kind/since; \
    touch kube-apiserver kube-controller-manager kube-scheduler; \
    cat /kind/version; echo; cat /kind/etcd-tag 2>/dev/null || true";

pub(super) const AWAIT_CONTAINERD: &str =
    "until test -S /run/containerd/containerd.sock; do sleep 0.02; done";

/// Waits for a socket that listens (state 0A) on the controller manager's port, 10257 (hex 2811).
pub(super) const AWAIT_CONTROLLER_MANAGER: &str =
    "until grep -q ':2811 0*:0000 0A' /proc/net/tcp; do sleep 0.05; done";

pub(super) const KUBELET_LOG: &str = "journalctl --unit kubelet --lines 50 --output cat --no-pager";

/// Only the phases that must run before an API server can start.
pub(super) const INIT_BARE: &str = "
for phase in 'certs all' 'kubeconfig all' 'etcd local' kubelet-start; do
  kubeadm init phase $phase --config /kind/kubeadm.conf
done
";

/// The rest of `kubeadm init`, which makes a Node, once the control plane runs. Only skewer's own
/// image names an etcd tag, and it has no CoreDNS.
pub(super) const INIT_NODE: &str = "
skipped=preflight,certs,kubeconfig,etcd,control-plane,kubelet-start
test ! -f /kind/etcd-tag || skipped=$skipped,addon/coredns
kubeadm init --config /kind/kubeadm.conf --skip-token-print --skip-phases $skipped
";

/// Starts the components in the arguments. Their manifests get a new label before the kubelet sees
/// them, so that it takes them for new pods and applies no crash back-off. It puts a pod off by ten
/// seconds if the last of that name is still there, so that is worth waiting as long for.
pub(super) const START: &str = r#"
for component in "$@"; do
  touch "/kind/since/kube-$component"
  timeout 10 sh -c 'while ls -d /var/lib/kubelet/pods/*/containers/kube-$0; do sleep 0.05; done' "$component" >/dev/null 2>&1 || true
  printf 'metadata: {labels: {started: s%s}}' "$(date +%s%N)" >"/kind/patches/kube-$component.yaml"
  kubeadm init phase control-plane "$component" --config /kind/kubeadm.conf
done
"#;

/// Kills all of the control plane but etcd. The kubelet would stop it gracefully, which takes a
/// minute while watches are open.
pub(super) const STOP: &str = "
rm -f /etc/kubernetes/manifests/kube-*.yaml
pkill -KILL -x 'kube-apiserver|kube-controller|kube-scheduler' || true
while pgrep -x kube-apiserver >/dev/null; do sleep 0.02; done
touch /kind/since/*
";

/// The kubelet may start it once more before it sees that the manifest is gone. It has seen that
/// when it has no sandbox for the pod any more.
pub(super) const STOP_CONTROLLER_MANAGER: &str = r#"
rm -f /etc/kubernetes/manifests/kube-controller-manager.yaml
while ls -d /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/config.json |
  xargs grep -qs 'sandbox-name": *"kube-controller-manager-'; do
  pkill -KILL -x kube-controller || true
  sleep 0.02
done
touch /kind/since/kube-controller-manager
"#;

pub(super) const SIGNAL_ETCD: &str = r#"pkill "$1" -x etcd"#;

pub(super) const COPY_ETCD: &str =
    r#"rm -rf "/var/backup-$1"; cp -Rp /var/lib/etcd "/var/backup-$1""#;

/// Starts etcd as a new pod, as [`START`] would, on the backup in the argument if there is one. The
/// old pod's logs go, since [`CRASHED`] would take its death for a crash.
pub(super) const RESTART_ETCD: &str = r#"
rm -f /etc/kubernetes/manifests/etcd.yaml
while ls -d /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/config.json |
  xargs grep -qs 'sandbox-name": *"etcd-'; do
  pkill -KILL -x etcd || true
  sleep 0.02
done
timeout 10 sh -c 'while ls -d /var/lib/kubelet/pods/*/containers/etcd; do sleep 0.05; done' >/dev/null 2>&1 || true
rm -rf /var/log/pods/kube-system_etcd-*
if test $# = 1; then
  rm -rf /var/lib/etcd
  cp -Rp "/var/backup-$1" /var/lib/etcd
fi
printf 'metadata: {labels: {started: s%s}}' "$(date +%s%N)" >/kind/patches/etcd-label.yaml
kubeadm init phase etcd local --config /kind/kubeadm.conf
"#;

/// Prints the API server's log. containerd copies it from a pipe, so the script sends a mark down
/// the same pipe, and waits until the mark is in the file.
pub(super) const LOG: &str = r#"
server=$(pgrep -x kube-apiserver) || exit 0
mark=skewer-mark-$(date +%s%N)
echo "$mark" >"/proc/$server/fd/2"
until file=$(grep -ls "$mark" /var/log/pods/kube-system_kube-apiserver-*/*/*.log | grep .); do sleep 0.02; done
grep -v skewer-mark- "$file"
"#;

/// The name and the log of a static pod that the kubelet has had to restart. Pods from before its
/// last start were killed on purpose, but etcd never is. A log is named by its restart count, and
/// the kubelet deletes all but the last dead container's at any moment.
pub(super) const CRASHED: &str = "
for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
  for log in /var/log/pods/kube-system_$name-*/$name/[1-9]*.log; do
    test -f $log || continue
    test $name = etcd || test ${log%/*/*} -nt /kind/since/$name || continue
    echo $name
    cat ${log%/*}/*.log 2>/dev/null || true
    exit
  done
done
";

/// Exports the control plane's images and kubeadm. Runs in a container of the target version's
/// image, which has the node's `/var` at `/node-var`.
pub(super) const DONATE: &str = r#"
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/tmp/containerd.toml
containerd --config /tmp/containerd.toml >/dev/null 2>&1 &
containerd=$!
# The ctr of containerd 2 does not wait for a socket that is not there yet.
until test -S /run/containerd/containerd.sock; do kill -0 $containerd; sleep 0.02; done
names=$(ctr --connect-timeout 60s -n k8s.io images list --quiet | grep -E '/kube-(apiserver|controller-manager|scheduler)[^@]*$')
mkdir -p /node-var/upgrade
ctr -n k8s.io images export /node-var/upgrade/images.tar $names
cp /kind/version "$(command -v kubeadm)" /node-var/upgrade
"#;

/// Runs in the node, and installs what [`DONATE`] left in its `/var`.
pub(super) const RECEIVE: &str = r#"
ctr -n k8s.io images import --no-unpack /var/upgrade/images.tar
mv /var/upgrade/kubeadm "$(command -v kubeadm)"
mv /var/upgrade/version /kind/version
rm -r /var/upgrade
"#;

/// What a program wrote, from a container log whose lines read `TIME STREAM F|P TEXT`. `P` marks
/// a part of a line, and `F` its end.
pub(super) fn messages(log: &str) -> String {
    let mut text = String::new();
    for line in log.lines() {
        let fields: Vec<_> = line.splitn(4, ' ').collect();
        match fields[..] {
            [_, _, "P", part] => text += part,
            [_, _, "F", end] => text += &format!("{end}\n"),
            _ => text += &format!("{line}\n"),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::{
        fs::{self, File},
        process::Command,
        time::{Duration, SystemTime},
    };

    use rstest::rstest;

    #[rstest]
    #[case::running("kube-apiserver", true, &[0], "")]
    #[case::restarted("kube-apiserver", true, &[0, 1], "kube-apiserver\n0\n1\n")]
    #[case::earlier_logs_deleted("kube-apiserver", true, &[2], "kube-apiserver\n2\n")]
    #[case::killed_on_purpose("kube-apiserver", false, &[0, 1], "")]
    #[case::etcd_outlives_a_start("etcd", false, &[1], "etcd\n1\n")]
    fn a_crash_is_seen_whichever_logs_are_left(
        #[case] name: &str,
        #[case] is_of_last_start: bool,
        #[case] logs: &[u8],
        #[case] expected: &str,
    ) {
        let node = tempfile::tempdir().unwrap();
        let folder = node.path().join(format!("kube-system_{name}-uid/{name}"));
        fs::create_dir_all(&folder).unwrap();
        for count in logs {
            fs::write(folder.join(format!("{count}.log")), format!("{count}\n")).unwrap();
        }
        let now = SystemTime::now();
        let minute = Duration::from_secs(60);
        let started = if is_of_last_start {
            now - minute
        } else {
            now + minute
        };
        File::create(node.path().join(name))
            .unwrap()
            .set_modified(started)
            .unwrap();

        let script = super::CRASHED
            .replace("/var/log/pods/", "")
            .replace("/kind/since/", "");
        let output = Command::new("sh")
            .args(["-ec", &script])
            .current_dir(&node)
            .output()
            .unwrap();
        assert!(output.status.success());
        assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    }

    #[test]
    fn a_long_line_is_put_back_together() {
        assert_eq!(
            super::messages("t stderr P one \nt stderr F line\nt stdout F next\n"),
            "one line\nnext\n"
        );
    }
}
