//! What a call's arguments say about it. No I/O.
//!
//! Files are found by their flags, since `helm install web web` has a word that only looks like one.

use std::ops::Range;

use super::protocol::Program;

/// How a client reads a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reads {
    /// The file, or the manifests in the folder down to this depth.
    Manifests(usize),
    Kustomization,
    /// A local chart, if there is one at the path.
    Chart,
    Everything,
}

#[derive(Debug, PartialEq)]
pub(super) struct PathArgument {
    pub index: usize,
    /// The part of the argument that is the path.
    pub range: Range<usize>,
    pub reads: Reads,
}

/// Those whose value may be the next argument, as far as that could be taken for a subcommand or a
/// chart, or is needed here.
const FLAGS_WITH_A_VALUE: &str = "-a -c -f -k -l -L -n -o -p -s -v --api-versions --as --as-group \
    --as-uid --burst-limit --ca-file --cache-dir --cert --cert-file --cluster --color --colour \
    --content-cache --context --description --filename --from-env-file --from-file --history-max \
    --jsonpath --key --key-file --keyring --kube-apiserver --kube-as-group --kube-as-user \
    --kube-ca-file --kube-context --kube-tls-server-name --kube-token --kube-version --kubeconfig \
    --kustomize --labels --name-template --namespace --output --output-dir --password --patch-file \
    --post-renderer --post-renderer-args --qps --registry-config --repo --repository-cache \
    --repository-config --request-timeout --selector --server --set --set-file --set-json \
    --set-literal --set-string --show-only --template --timeout --token --user --username --v \
    --values --version";
/// Short flags that take no value, so that another may follow in the same word, as in `-Rf`.
const SWITCHES: &str = "ARgiqtw";

#[derive(Debug)]
struct Flag {
    name: String,
    /// Of the flag itself.
    index: usize,
    /// The index of the argument with its value, and where in that the value starts.
    value: Option<(usize, usize)>,
}

pub(super) struct Arguments<'a> {
    program: Program,
    words: &'a [String],
    flags: Vec<Flag>,
    positions: Vec<usize>,
}

impl<'a> Arguments<'a> {
    pub fn new(program: Program, words: &'a [String]) -> Self {
        let takes_value = |name: &str| FLAGS_WITH_A_VALUE.split_whitespace().any(|it| it == name);
        let mut flags = Vec::new();
        let mut positions = Vec::new();
        let mut rest = words.iter().enumerate().take_while(|(_, it)| *it != "--");
        while let Some((index, word)) = rest.next() {
            if !word.starts_with('-') || word == "-" {
                positions.push(index);
                continue;
            }
            // In `kubectl logs` these stand for `--follow` and `--previous`.
            let is_logs = positions.first().is_some_and(|&it| words[it] == "logs");
            let is_switch = |it: char| SWITCHES.contains(it) || (is_logs && "fp".contains(it));
            let (name, after) = if word.starts_with("--") {
                let (name, after) = word.split_at(word.find('=').unwrap_or(word.len()));
                (name.to_owned(), after)
            } else {
                let mut letters = word[1..].chars();
                let last = loop {
                    match letters.next() {
                        Some(letter) if is_switch(letter) => flags.push(Flag {
                            name: format!("-{letter}"),
                            index,
                            value: None,
                        }),
                        other => break other,
                    }
                };
                let Some(letter) = last else { continue };
                (format!("-{letter}"), letters.as_str())
            };
            let value = if !after.is_empty() {
                let value = after.strip_prefix('=').unwrap_or(after);
                Some((index, word.len() - value.len()))
            } else if takes_value(&name) {
                rest.next().map(|(next, _)| (next, 0))
            } else {
                None
            };
            flags.push(Flag { name, index, value });
        }
        Self {
            program,
            words,
            flags,
            positions,
        }
    }

    /// Empty if there is none.
    fn subcommand(&self) -> &str {
        self.positions.first().map_or("", |&it| &self.words[it])
    }

    fn flag(&self, names: &[&str]) -> Option<&Flag> {
        self.flags
            .iter()
            .rfind(|it| names.contains(&it.name.as_str()))
    }

    pub fn value_of(&self, names: &[&str]) -> Option<&str> {
        let (index, start) = self.flag(names)?.value?;
        Some(&self.words[index][start..])
    }

    /// The indices of the arguments that make up this flag.
    pub fn place_of(&self, name: &str) -> Range<usize> {
        self.flag(&[name]).map_or(0..0, |flag| {
            flag.index..flag.value.map_or(flag.index, |(index, _)| index) + 1
        })
    }

    /// Shell completion and help, which are no part of any report.
    pub fn is_only_help(&self) -> bool {
        let helps = ["", "help", "completion", "__complete", "__completeNoDesc"];
        helps.contains(&self.subcommand()) || self.flag(&["-h", "--help"]).is_some()
    }

    /// Why it can be run but cannot be a step.
    pub fn reason_to_pass_through(&self) -> Option<&'static str> {
        const WRITES_FILES: &str = "it writes files; later steps have them as they were then";
        let has = |names: &[&str]| self.flag(names).is_some();
        Some(match (self.program, self.subcommand()) {
            (Program::Sleep, _) => return None,
            _ if self.is_only_help() => "it only prints help",
            (Program::Kubectl, "config") => "a step has a kubeconfig of its own",
            (Program::Kubectl, "proxy" | "port-forward") => "it serves until it is stopped",
            (Program::Kubectl, "edit" | "attach") => "it is interactive",
            (Program::Kubectl, _) if has(&["-i", "--stdin", "--interactive"]) => {
                "it is interactive"
            }
            (Program::Kubectl, "cp") => WRITES_FILES,
            (Program::Kubectl, "kustomize") if has(&["-o", "--output"]) => WRITES_FILES,
            (Program::Helm, "create" | "package" | "pull" | "fetch") => WRITES_FILES,
            (Program::Helm, "dependency" | "dependencies" | "dep") => WRITES_FILES,
            (Program::Helm, _) if has(&["--output-dir"]) => WRITES_FILES,
            _ => return None,
        })
    }

    pub fn takes_a_chart(&self) -> bool {
        let commands = ["install", "upgrade", "template", "lint", "show", "inspect"];
        self.program == Program::Helm && commands.contains(&self.subcommand())
    }

    /// In the order of the arguments. `-` is among them.
    pub fn paths(&self) -> Vec<PathArgument> {
        let mut paths: Vec<_> = self.flags.iter().flat_map(|it| self.paths_of(it)).collect();
        let reads = if self.takes_a_chart() {
            Some(Reads::Chart)
        } else if self.program == Program::Kubectl && self.subcommand() == "kustomize" {
            Some(Reads::Kustomization)
        } else {
            None
        };
        if let (Some(reads), [_, .., last]) = (reads, &self.positions[..]) {
            paths.push(PathArgument {
                index: *last,
                range: 0..self.words[*last].len(),
                reads,
            });
        }
        paths.sort_by_key(|it| (it.index, it.range.start));
        paths
    }

    fn paths_of(&self, flag: &Flag) -> Vec<PathArgument> {
        let Some((index, mut start)) = flag.value else {
            return Vec::new();
        };
        let value = &self.words[index][start..];
        let is_recursive = self.flag(&["-R", "--recursive"]).is_some();
        let depth = if is_recursive { usize::MAX } else { 1 };
        let (reads, has_keys) = match (self.program, flag.name.as_str()) {
            (Program::Kubectl, "-f" | "--filename") => (Reads::Manifests(depth), false),
            (Program::Kubectl, "-k" | "--kustomize") => (Reads::Kustomization, false),
            (Program::Kubectl, "--from-file") | (Program::Helm, "--set-file") => {
                (Reads::Everything, true)
            }
            (Program::Kubectl, "-o" | "--output") if value.contains("-file=") => {
                (Reads::Everything, true)
            }
            (Program::Kubectl, "--from-env-file" | "--patch-file" | "--cert" | "--key")
            | (Program::Helm, "-f" | "--values") => (Reads::Everything, false),
            // A bare name is looked for on the PATH.
            (Program::Helm, "--post-renderer") if value.contains('/') => (Reads::Everything, false),
            _ => return Vec::new(),
        };
        let mut paths = Vec::new();
        for item in value.split(',') {
            let key = item.find('=').filter(|_| has_keys).map_or(0, |it| it + 1);
            paths.push(PathArgument {
                index,
                range: start + key..start + item.len(),
                reads,
            });
            start += item.len() + 1;
        }
        paths.retain(|it| !it.range.is_empty());
        paths
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    fn words(line: &str) -> (Program, Vec<String>) {
        let mut words = line.split(' ').map(str::to_owned);
        let program = match words.next().as_deref() {
            Some("helm") => Program::Helm,
            _ => Program::Kubectl,
        };
        (program, words.collect())
    }

    #[rstest]
    #[case("kubectl apply -f a.yaml -f=b,c -fd --filename e", "a.yaml b c d e")]
    #[case("kubectl -n apply apply -f- --force", "-")]
    #[case("kubectl logs -f pod", "")]
    #[case("kubectl create cm a --from-file=k=a.txt --from-file dir", "a.txt dir")]
    #[case("kubectl get pods -o jsonpath-file=p -o jsonpath={.a}", "p")]
    #[case("kubectl exec pod -- cat -f a", "")]
    #[case("kubectl kustomize overlays/prod", "overlays/prod")]
    #[case(
        "helm upgrade -i web chart -n web --version 1 -f v.yaml",
        "chart v.yaml"
    )]
    #[case("helm install web ./web --set a=b --set-file c=d,e=f", "./web d f")]
    #[case("helm uninstall web", "")]
    #[case("kubectl apply -Rf dir -lfoo=bar -ARfother", "dir other")]
    #[case("helm install web chart --labels a=b -a v1 --atomic", "chart")]
    fn paths_are_found_by_their_flags(#[case] line: &str, #[case] expected: &str) {
        let (program, words) = words(line);
        let paths = Arguments::new(program, &words).paths();
        let texts = Vec::from_iter(paths.iter().map(|it| &words[it.index][it.range.clone()]));
        assert_eq!(texts.join(" "), expected);
    }

    #[rstest]
    #[case("kubectl -n config get pods", false)]
    #[case("kubectl -n a config view", true)]
    #[case("kubectl exec -it pod -- sh", true)]
    #[case("helm upgrade -i a b", false)]
    #[case("helm template a --output-dir b", true)]
    fn some_calls_cannot_be_steps(#[case] line: &str, #[case] expected: bool) {
        let (program, words) = words(line);
        let reason = Arguments::new(program, &words).reason_to_pass_through();
        assert_eq!(reason.is_some(), expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_path_is_a_part_of_its_argument(
            words in prop::collection::vec("(-f|-Rf|-o|--from-file|install|-é|)[-=,éa]{0,4}", 0..6)
        ) {
            for program in [Program::Kubectl, Program::Helm] {
                for path in Arguments::new(program, &words).paths() {
                    prop_assert!(words[path.index].get(path.range).is_some());
                }
            }
        }
    }
}
