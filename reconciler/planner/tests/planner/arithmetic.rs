//! A reader with a calculator follows each explanation, and must arrive at the plan's value.

use std::collections::BTreeSet;

use fairsync_model::*;

use crate::campus::Campus;
use crate::world::*;

const OPERATORS: [&str; 5] = ["+", "−", "×", "/", "^"];

fn words(text: &str) -> Vec<String> {
    let spaced =
        text.replace('(', " ( ").replace(')', " ) ").replace('^', " ^ ").replace('−', " − ");
    spaced
        .split_whitespace()
        .map(|word| word.trim_end_matches([',', ';', ':']).to_owned())
        .collect()
}

fn number(word: &str) -> Option<f64> {
    let scale = if word.ends_with('%') { 0.01 } else { 1.0 };
    Some(word.trim_end_matches('%').replace(',', "").parse::<f64>().ok()? * scale)
}

/// Takes operators from the given level of precedence up.
fn evaluate(rest: &mut &[String], level: usize) -> Option<f64> {
    let Some(operators) = [&OPERATORS[..2], &OPERATORS[2..4], &OPERATORS[4..]].get(level).copied()
    else {
        return match rest.split_off_first()?.as_str() {
            "−" => Some(-evaluate(rest, level)?),
            "(" => evaluate(rest, 0).filter(|_| rest.split_off_first().is_some()),
            word => number(word),
        };
    };
    let mut value = evaluate(rest, level + 1)?;
    while rest.first().is_some_and(|word| operators.contains(&word.as_str())) {
        let (operator, other) = (rest.split_off_first()?.clone(), evaluate(rest, level + 1)?);
        value = match &*operator {
            "+" => value + other,
            "−" => value - other,
            "×" => value * other,
            "/" => value / other,
            _ => value.powf(other),
        };
    }
    Some(value)
}

/// The arithmetic that a text ends with, without its units.
fn expression(text: &str) -> Vec<String> {
    let mut all = words(text.rsplit(": ").next().unwrap());
    all.retain(|word| !word.ends_with("hours") && !word.starts_with("group"));
    let is_prose = |word: &String| number(word).is_none() && !"+−×/^()".contains(&**word);
    all.split_off(all.iter().rposition(is_prose).map_or(0, |last| last + 1))
}

#[derive(Default)]
struct Reader {
    kinds: BTreeSet<String>,
    steps: Vec<String>,
}

impl Reader {
    fn follow(&mut self, plan: &Plan) {
        for setting in plan.settings.iter().filter(|setting| setting.action != Action::Hold) {
            let kind = &plan.rule_of(setting).unwrap().kind;
            let end = match kind.as_str() {
                "sharing" => setting.figures[&Figure::SharedCores],
                _ => setting.desired.as_ref().unwrap().number().unwrap(),
            };
            let (mut value, all) = (None, &setting.explanation);
            for (index, step) in all.iter().enumerate() {
                value = read(step, &all[..index].join(" "), value)
                    .unwrap_or_else(|why| panic!("{why} in `{step}` of {all:#?}"));
            }
            assert_eq!(value, Some(end.to_f64()), "{all:#?}");
            self.kinds.insert(kind.clone());
            self.steps.extend_from_slice(all);
        }
    }
}

/// What the reader has after a step, if they had `value` before it.
fn read(step: &str, earlier: &str, mut value: Option<f64>) -> Result<Option<f64>, String> {
    let sides: Vec<&str> = step.split(" = ").collect();
    for (index, pair) in sides.windows(2).enumerate() {
        let (sum, right) = (expression(pair[0]), words(pair[1]));
        let is_result = right.get(1).is_none_or(|next| !OPERATORS.contains(&&**next));
        let Some(said) = number(&right[0]).filter(|_| is_result && sum.len() > 2) else { continue };
        let found = evaluate(&mut &sum[..], 0).ok_or("no arithmetic")?;
        // Weights have six digits, percentages three, and hours at least four.
        let slack = [("%", 0.03), ("hours", 1e-3)].iter().find(|(unit, _)| pair[0].contains(unit));
        let largest = sum.iter().filter_map(|word| number(word)).fold(said.abs(), f64::max);
        if (found - said).abs() > slack.map_or(3e-5 * largest, |slack| slack.1 * said.abs()) + 1e-6
        {
            return Err(format!("it comes to {found}"));
        }
        // A number has its name in the formula before it, or has been met in a sentence.
        let has_formula = index > 0 && sides[index - 1].contains(['×', '/']);
        let has_formula = has_formula || pair[0].contains("hours");
        let met = words(&format!("{earlier} {}", sides[..index].join(" ")));
        let own = words(pair[0]);
        let met = Vec::from_iter(met.iter().chain(&own[..own.len().saturating_sub(sum.len())]));
        let is_met = |operand: f64| met.iter().any(|word| number(word) == Some(operand));
        let stranger = sum.iter().filter_map(|word| number(word)).find(|&operand| !is_met(operand));
        if let Some(stranger) = stranger.filter(|_| !has_formula && !pair[0].contains('%')) {
            return Err(format!("{stranger} comes from nowhere"));
        }
        value = Some(said);
    }
    type Fits = fn(f64, f64) -> bool;
    let (any, down, up): (Fits, Fits, Fits) =
        (|_, _| true, |old, new| new <= old, |old, new| new >= old);
    let near: Fits = |old, new| (new - old).abs() < 1.0;
    let turns = [
        ("rounded to ", near),
        ("is clamped to ", down),
        ("cut to the group's max of ", down),
        ("raised to the group's min of ", up),
        ("limits raise to the group's max of ", up),
        ("limits cut to the group's min of ", down),
        ("raised to the floor of ", up),
        ("cut to the max of ", down),
        ("raised to the min of ", up),
        ("cut to max_cores, ", down),
        (", that is ", down),
        (", which becomes ", any),
        ("it stays at ", any),
        ("highest value wanted in that time, ", up),
        ("holds back its move to ", any),
        ("gives a capacity of ", any),
        ("nearest whole nodes have ", any),
        ("fixes the value at ", any),
        ("an override sets ", any),
        ("a share of ", any),
        ("with any share, here ", any),
        ("each group gets p_max, ", any),
        ("hours again, account.max_cores is ", any),
    ];
    for (phrase, fits) in turns {
        let Some(new) = step.split_once(phrase).and_then(|(_, rest)| number(&words(rest)[0]))
        else {
            continue;
        };
        if value.is_some_and(|old| !fits(old, new)) {
            return Err(format!("{value:?} is not {phrase}{new}"));
        }
        value = Some(new);
    }
    Ok(if step.ends_with("is near enough to that, and spares a write") {
        number(&words(step)[0])
    } else {
        value
    })
}

/// Through a day on which usage shifts every 40 minutes.
fn follow_a_day(reader: &mut Reader, rule: &str, rest: &str) {
    let mut world = World::new(rule, [500, 300, 200]);
    for round in 0..36_i64 {
        let amounts =
            |seed: i64| [1, 2, 3].map(|group| ((round / 3 + seed) * group * 37 % 23 + 1) * 7_200);
        world.used("ubs", amounts(1)).used("obs", amounts(round % 2 + 4)).wait(40);
        if round == 20 {
            world.policy = policy(rule, rest);
        }
        let plan = world.plan();
        reader.follow(&plan);
        let snapshot = Snapshot {
            taken_at: world.at,
            clusters: [("obs".into(), world.cluster.clone())].into(),
        };
        let (state, snapshot) =
            fairsync_planner::advance(world.state.clone(), Some(snapshot), plan);
        (world.state, world.cluster) = (state, snapshot.unwrap().clusters.remove("obs").unwrap());
    }
}

fn follow_weights(reader: &mut Reader) {
    let kinds = [
        CONTRIBUTION,
        "kind: fixed, shares: {a: 7, b: 2, c: 1}",
        "kind: balance, ubs: ubs, consumed_on: obs, window: 14d",
        "kind: balance, shares: {a: 7000, b: 2, c: 1}, consumed_on: obs, window: 14d",
    ];
    let (ranked, total) = (
        format!("set: {FACTOR}, p_min: 1, p_max: 65535"),
        format!("set: {FAIRSHARE}, total: 1000"),
    );
    let forms = [
        ranked.clone(),
        format!("{ranked}, spread: full"),
        format!("set: {FAIRSHARE}, p_min: 1, p_max: 10000000"),
        format!("{total}, limits: {{c: {{min: 150}}}}"),
        format!("{total}, limits: {{a: {{max: 400}}, b: {{max: 350}}, c: {{min: 150}}}}"),
    ];
    let guards = [
        "",
        "max_step: 70",
        "decrease_after: 90m",
        "min_change: 90",
        "max_step: 70, decrease_after: 50m",
    ];
    for kind in kinds {
        for (form, guards) in forms.iter().flat_map(|form| guards.map(|guards| (form, guards))) {
            let rule = format!("{kind}, {form}, guards: {{{guards}}}");
            follow_a_day(reader, &rule, "overrides: [{rule: r, group: b, value: 900}]");
        }
    }
}

fn follow_other_kinds(reader: &mut Reader) {
    reader.follow(
        &World::new(&format!("kind: fixed, set: {FACTOR}, values: {{a: 1, b: 2, c: 3}}"), [0; 3])
            .plan(),
    );
    let softmax = "kind: softmax, set: cloud.cores_softmax, order: [c, a, b], capacity: 4000, headroom: 2500, floor: 200";
    reader.follow(&World::on(ClusterKind::Csv2, softmax, [0; 3]).plan());
    let budget = "kind: budget, set: pool.max_cores, ubs: ubs, core_hours: 100000, start: 2025-12-25, end: 2026-02-05, max_cores: 150, step: 8";
    reader.follow(
        &World::on(ClusterKind::Cobald, budget, [0; 3])
            .used("ubs", [180_000_000, 7_200, 300_000_000])
            .plan(),
    );

    let sharing = "kind: sharing, set: node.shared_groups, groups: [a, b], owners: {a: {nodes: 'a*', rate: 0.3}, b: {nodes: 'b*', dynamic: {min: 0.1, max: 0.5}}}";
    let mut pool = World::on(ClusterKind::Htcondor, sharing, [0; 3]);
    for name in hostlist::expand("a[1-7],b[1-9]").unwrap() {
        pool.cluster.nodes.insert(name, Node { cores: 12, ..Node::default() });
    }
    for idle in [0, 50, 500] {
        pool.cluster.demand = Some([("b".to_owned(), Demand { running: 20, idle })].into());
        reader.follow(&pool.plan());
    }

    for rule in [
        "kind: accounts",
        "kind: grants",
        "kind: fairshare, half_life: 14d, set: account.fairshare",
        "kind: fairshare, half_life: 14d, set: account.max_cores, total: 1000",
    ] {
        let mut campus = Campus::new(&format!(
            "groups: {{sci: {{share: 3, subgroups: {{hep: {{}}, astro: {{}}}}}}, med: {{grants: [{{hours: 10, from: 2027-01-01}}]}}}}
clusters: {{hpc: {{kind: slurm}}}}\nrules: [{{name: r, target: hpc, {rule}}}]"
        ));
        for (meta, cores) in [("hep hpc", 70), ("astro hpc", 60), ("med hpc", 50)] {
            campus.ran(meta, (20, 10), &[("Cores", cores)]);
        }
        reader.follow(&campus.plan());
    }
}

#[test]
fn the_numbers_of_every_explanation_lead_to_its_value() {
    let mut reader = Reader::default();
    follow_weights(&mut reader);
    follow_other_kinds(&mut reader);
    assert_eq!(
        Vec::from_iter(reader.kinds).join(" "),
        "accounts balance budget contribution fairshare fixed grants sharing softmax"
    );
    for phrase in [
        "within the last hour stood at",
        "the parts of a total move together",
        "can be made now",
        "highest value wanted in that time",
        "limits hold a at its max of 400",
        "raised to the group's min of 150",
        "limits raise to the group's max of 350",
        "the minimums do not fit",
        "with their present values as weights",
        "p_min to the lowest weight (1, of c), and p_max to the highest (7, of a)",
    ] {
        assert!(reader.steps.iter().any(|step| step.contains(phrase)), "no step says {phrase}");
    }
}

#[test]
fn the_reader_is_not_fooled() {
    let fault = |step| read(step, "it has 3 of 4 shares in 100 cores", None).err();
    assert_eq!(fault("value = 3 / 4 × 100 = 75"), None);
    assert_eq!(fault("value = 3 / 4 × 100 = 76").unwrap(), "it comes to 75");
    assert_eq!(fault("value = 3 / 5 × 100 = 60").unwrap(), "5 comes from nowhere");
    assert!(fault("value = 3 / 4 × 100 = 75, cut to the group's max of 80").is_some());
}
