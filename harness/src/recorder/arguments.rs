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
const FLAGS_WITH_A_VALUE: &str = "-f -k -n -o -p -s -v --as --as-group --as-uid --ca-file --cache-dir \
    --cert --cert-file --cluster --context --description --filename --from-env-file --from-file \
    --history-max --key --key-file --keyring --kube-apiserver --kube-as-group --kube-as-user \
    --kube-context --kube-token --kube-version --kubeconfig --kustomize --name-template --namespace \
    --output --output-dir --patch-file --post-renderer --repo --request-timeout --server --set \
    --set-file --set-json --set-literal --set-string --show-only --template --timeout --token --user \
    --v --values --version";

#[derive(Debug)]
struct Flag<'a> {
    name: &'a str,
    /// Of the flag itself.
    index: usize,
    /// The index of the argument with its value, and where in that the value starts.
    value: Option<(usize, usize)>,
}

pub(super) struct Arguments<'a> {
    program: Program,
    words: &'a [String],
    flags: Vec<Flag<'a>>,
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
            let short = word.get(..2).filter(|it| takes_value(it) && word.len() > 2);
            let (name, value) = match (short, word.split_once('=')) {
                (Some(name), _) if !word[2..].starts_with('=') => (name, Some((index, 2))),
                (_, Some((name, _))) => (name, Some((index, name.len() + 1))),
                // In `kubectl logs` these stand for `--follow` and `--previous`.
                _ if positions.first().is_some_and(|&it| words[it] == "logs")
                    && ["-f", "-p"].contains(&word.as_str()) =>
                {
                    continue;
                }
                _ if takes_value(word) => (word.as_str(), rest.next().map(|(next, _)| (next, 0))),
                _ => (word.as_str(), None),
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

    fn flag(&self, names: &[&str]) -> Option<&Flag<'_>> {
        self.flags.iter().rfind(|it| names.contains(&it.name))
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
            (Program::Kubectl, _) if has(&["-i", "-it", "-ti", "--stdin", "--interactive"]) => {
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

    fn paths_of(&self, flag: &Flag<'_>) -> Vec<PathArgument> {
        let Some((index, mut start)) = flag.value else {
            return Vec::new();
        };
        let value = &self.words[index][start..];
        let is_recursive = self.flag(&["-R", "--recursive"]).is_some();
        let depth = if is_recursive { usize::MAX } else { 1 };
        let (reads, has_keys) = match (self.program, flag.name) {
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
            words in prop::collection::vec("(-f|-o|--from-file|install|-é|)[-=,éa]{0,4}", 0..6)
        ) {
            for program in [Program::Kubectl, Program::Helm] {
                for path in Arguments::new(program, &words).paths() {
                    prop_assert!(words[path.index].get(path.range).is_some());
                }
            }
        }
    }
}
