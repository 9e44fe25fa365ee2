//! Scope leaves out nothing that matters: in generated projects edited at random, every test whose result differs
//! between a full run of the base and a full run of the head is in scope.
//!
//! `ROWCALL_SEEDS=100..400` tries other seeds than the usual ones.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;

use crate::support::Project;

const MODELS: usize = 6;
const EDITS_A_PROJECT: usize = 8;

/// A project is a function of numbered choices, and an edit alters one or two of those that it consulted.
#[derive(Clone)]
struct Choices {
    made: BTreeMap<String, usize>,
    random: Rng,
}

impl Choices {
    fn of<T: Clone>(&mut self, name: impl ToString, options: &[T]) -> T {
        let choice = *self
            .made
            .entry(name.to_string())
            .or_insert_with(|| self.random.usize(..1000));
        options[choice % options.len()].clone()
    }

    fn number(&mut self, name: impl ToString) -> u8 {
        self.of(name, &[1, 2, 3, 5])
    }

    /// Two entries of a YAML map or list, in either order.
    fn ordered(&mut self, name: impl ToString, [one, other]: [&str; 2]) -> String {
        self.of(
            name,
            &[format!("{one}, {other}"), format!("{other}, {one}")],
        )
    }

    /// One of the ways for a number to reach SQL.
    fn term(&mut self, place: &str) -> String {
        let literal = self.number(format!("{place} literal")).to_string();
        let ways = [
            literal.as_str(),
            "{{ var('low') }}",
            "{{ var('high') }}",
            "{{ var('lo' ~ 'w') }}",
            "{{ var('optional', 4) }}",
            "{{ leaf() }}",
            "{{ outer() }}",
            "{{ picked(true) }}",
            "{{ picked(false) }}",
            "{{ dispatched() }}",
            "{{ asked() }}",
            "{{ context['le' ~ 'af']() }}",
            "{{ kit.factor() }}",
            "{{ config.get('meta', {}).get('weight', 0) }}",
            "{{ graph.nodes['model.shop.m0'].config.meta.weight if execute else 0 }}",
            "{{ var('steps').values() | first }}",
            "{{ asked_for(var('steps').values() | first) }}",
            "{{ first_step(config.get('meta') or {}) }}",
            "{{ column_step(model) }}",
            "{{ asked_for(column_step(model)) }}",
            "{{ asked_for(column_step(graph.nodes['model.shop.m1']) if execute else 0) }}",
            "{{ asked_for(computed()) }}",
        ];
        self.of(place, &ways).to_owned()
    }

    fn model(&mut self, index: usize) -> String {
        let mut inputs = vec![
            "ref('numbers')".to_owned(),
            "ref('by_position')".to_owned(),
            "source('raw', 'events')".to_owned(),
        ];
        inputs.extend((0..index).flat_map(|parent| vec![format!("ref('m{parent}')"); 2]));
        let (input, term) = (
            self.of(format!("m{index} input"), &inputs),
            self.term(&format!("m{index}")),
        );
        let comment = self.of(format!("m{index} comment"), &["", "-- A note\n"]);
        format!("{comment}select n + {term} as n from {{{{ {input} }}}}")
    }

    fn properties(&mut self) -> String {
        let table = self.of("source table", &["few", "many"]);
        let mut yaml = format!(
            "sources: [{{name: raw, tables: [{{name: events, identifier: {table}}}]}}]\nmodels:\n"
        );
        let columns = self.ordered(
            "contract order",
            ["{name: a, data_type: int}", "{name: b, data_type: int}"],
        );
        let is_enforced = self.of("contract", &[true, true, false]);
        writeln!(yaml, "  - {{name: pair, columns: [{columns}], config: {{materialized: table, contract: {{enforced: {is_enforced}}}}}}}").unwrap();
        for index in 0..MODELS {
            let steps = self.ordered(format!("m{index} meta order"), ["small: 1", "large: 6"]);
            let own = format!("own: {}", self.number(format!("m{index} column meta")));
            let column_steps = self.ordered(format!("m{index} column order"), [&own, "large: 6"]);
            let description = self.of(format!("m{index} description"), &["One", "Another"]);
            let column = format!(
                "{{name: n, description: {description}, config: {{meta: {{steps: {{{column_steps}}}}}}}}}"
            );
            let weight = self.number(format!("m{index} weight"));
            let hook = format!(
                "materialized: table, post_hook: \"update {{{{ this }}}} set n = n + {}\"",
                self.term("hook")
            );
            let build = self.of(
                format!("m{index} build"),
                &[
                    "",
                    "",
                    "materialized: ephemeral",
                    "materialized: incremental",
                    &hook,
                ],
            );
            let filter = self.of(
                format!("m{index} filter"),
                &["true", "n > 4", "n > {{ var('high') }}"],
            );
            let extra = self.of(format!("m{index} extra"), &["1", "2", "{{ var('low') }}"]);
            let severity = self.of(format!("m{index} severity"), &["warn", "error"]);
            let test = format!(
                "total: {{name: total_m{index}, arguments: {{extra: \"{extra}\"}}, config: {{where: \"{filter}\", severity: {severity}}}}}"
            );
            writeln!(
                yaml,
                "  - {{name: m{index}, columns: [{column}], data_tests: [{{{test}}}], config: {{meta: {{weight: {weight}, steps: {{{steps}}}}}, {build}}}}}"
            )
            .unwrap();
        }
        yaml
    }

    fn macros(&mut self) -> String {
        let [leaf, yes, no, default, own, asked, test] =
            ["leaf", "yes", "no", "default", "postgres", "asked", "test"]
                .map(|name| self.number(name));
        let prefix = self.of("dispatch", &["postgres", "snowflake"]);
        let macros = [
            format!("leaf() %}}{leaf}"),
            "outer() %}{{ leaf() }} * {{ var('high') }}".to_owned(),
            format!("picked(flag) %}}{{{{ {yes} if flag else {no} }}}}"),
            "dispatched() %}{{ adapter.dispatch('dispatched')() }}".to_owned(),
            format!("default__dispatched() %}}{default}"),
            format!("{prefix}__dispatched() %}}{own}0"),
            format!(
                "asked() %}}{{{{ run_query('select {asked} + ' ~ var('low')).rows[0][0] if execute else 0 }}}}"
            ),
            "asked_for(n) %}{{ run_query('select ' ~ n).rows[0][0] if execute else 0 }}".to_owned(),
            "first_step(meta) %}{{ meta.get('steps', {'none': 0}).values() | first }}".to_owned(),
            "column_step(node) %}{{ first_step(node.columns.n.meta) if node.columns else 0 }}"
                .to_owned(),
            "computed() %}{{ context[var('which')]() }}".to_owned(),
            // Its count of failures shows any change in the rows.
            format!(
                "test_total(model, extra) %}}select generate_series(1, sum(n)::int + {{{{ extra }}}} + {test}) as n from {{{{ model }}}}"
            ),
        ];
        macros
            .map(|rest| format!("{{% macro {rest}{{% endmacro %}}\n"))
            .concat()
    }

    fn write(&mut self, project: &Project) {
        let (low, high, optional) = (
            self.number("low"),
            self.number("high"),
            self.of("optional", &["", "optional: 9"]),
        );
        let (factor, column) = (
            self.number("factor"),
            self.of("seed type", &["numeric", "'numeric(9, -1)'"]),
        );
        let folder = self.of("folder", &["materialized: view", "materialized: table"]);
        let steps = self.ordered("var order", ["small: 1", "large: 6"]);
        let which = self.of("computed name", &["leaf", "dispatched"]);
        let settings = format!(
            "name: shop\nprofile: shop\nvars: {{low: {low}, high: {high}, steps: {{{steps}}}, which: {which}, {optional}}}\n\
             models: {{shop: {{+{folder}}}}}\nseeds: {{+column_types: {{n: {column}}}}}"
        );
        let (left, right) = (self.of("left", &[0, 2, 4]), self.of("right", &[1, 3, 5]));
        let singular = format!(
            "select 1 as n from {{{{ ref('m{left}') }}}} a, {{{{ ref('m{right}') }}}} b where a.n > b.n + {}",
            self.term("singular")
        );
        project.write(&[
            ("dbt_project.yml", &settings),
            ("packages.yml", "packages: [local: kit]"),
            (".gitignore", "dbt_packages\ntarget\nprofiles.yml"),
            ("kit/dbt_project.yml", "name: kit"),
            (
                "kit/macros/factor.sql",
                &format!("{{% macro factor() %}}{factor}{{% endmacro %}}"),
            ),
            (
                "seeds/numbers.csv",
                &format!("n\n{}\n7\n", self.number("seed row")),
            ),
            ("macros/all.sql", &self.macros()),
            ("models/schema.yml", &self.properties()),
            ("models/pair.sql", "select 1 as a, 4 as b"),
            (
                "models/by_position.sql",
                "select n from {{ ref('pair') }} as renamed (n)",
            ),
            ("tests/ordered.sql", &singular),
        ]);
        for index in 0..MODELS {
            project.write(&[(&format!("models/m{index}.sql"), &self.model(index))]);
        }
    }
}

/// Each test's status and count in a full run.
fn verdicts(project: &Project) -> BTreeMap<String, String> {
    let run = project.run("check --all --samples 0");
    let tests = run
        .built_everything()
        .results()
        .iter()
        .filter(|result| result["kind"] == "test");
    let verdicts = tests.map(|test| {
        run.require(
            test["status"] != "error",
            "a generated test cannot run".into(),
        );
        (
            test["name"].as_str().unwrap().to_owned(),
            format!("{} {}", test["status"], test["failures"]),
        )
    });
    verdicts.collect()
}

#[test]
fn every_test_whose_result_a_change_alters_is_in_scope() {
    let seeds = std::env::var("ROWCALL_SEEDS").unwrap_or_else(|_| "0..8".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut altered, mut spared) = (0, 0);
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let project = Project::new(&[]);
        project.sql("create schema raw; create table raw.few as select 1 as n; create table raw.many as select generate_series(1, 3) as n");
        let mut choices = Choices {
            made: BTreeMap::new(),
            random: Rng::with_seed(seed),
        };
        choices.write(&project);
        let mut before = verdicts(&project);
        for _ in 0..EDITS_A_PROJECT {
            project.commit(&[]);
            // Half of the choices belong to single models; the others are the ones that are hard to follow.
            let is_shared = choices.random.bool();
            let names: Vec<_> = choices
                .made
                .keys()
                .filter(|name| name.starts_with('m') != is_shared)
                .cloned()
                .collect();
            let count = choices.random.usize(1..3);
            let edited = choices.random.choose_multiple(names, count);
            for name in &edited {
                *choices.made.get_mut(name).unwrap() += 1;
            }
            choices.write(&project);

            let (scope, after) = (project.plan().scope(), verdicts(&project));
            for (test, verdict) in &after {
                let differs = before.get(test) != Some(verdict);
                assert!(
                    !differs || scope.contains_key(test),
                    "seed {seed}: editing {edited:?} alters {test}, not in {scope:?}"
                );
                altered += usize::from(differs);
                spared += usize::from(!scope.contains_key(test));
            }
            before = after;
        }
    }
    println!("{altered} results were altered, and {spared} were out of scope");
    assert!(
        altered > 0 && spared > altered,
        "the edits prove nothing: {altered} altered, {spared} spared"
    );
}
