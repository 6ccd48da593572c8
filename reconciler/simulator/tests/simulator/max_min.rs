//! The max-min fair allocation of a tree over clusters, by maximum flows. It shares no code with the planner.

/// Parents come before their subgroups.
pub struct Node {
    pub parent: Option<usize>,
    pub share: f64,
    /// The cores that it wants of each cluster.
    pub wants: Vec<f64>,
}

fn maximum_flow(mut room: Vec<Vec<f64>>, source: usize, sink: usize) -> f64 {
    let mut flow = 0.0;
    loop {
        let (mut came_from, mut queue) = (vec![None; room.len()], vec![source]);
        while let Some(from) = queue.pop() {
            for to in 0..room.len() {
                if to != source && came_from[to].is_none() && room[from][to] > 1e-9 {
                    came_from[to] = Some(from);
                    queue.insert(0, to);
                }
            }
        }
        let back = |to: usize| came_from[to].map(|from| (from, to));
        let path: Vec<_> = std::iter::successors(back(sink), |&(from, _)| back(from)).collect();
        let Some(most) = path.iter().map(|&(from, to)| room[from][to]).reduce(f64::min) else {
            return flow;
        };
        for (from, to) in path {
            room[from][to] -= most;
            room[to][from] += most;
        }
        flow += most;
    }
}

/// Whether every group can have its cores at once, a parent's including its subgroups'.
fn is_possible(nodes: &[Node], clusters: &[f64], cores: &[f64]) -> bool {
    let (source, sink) = (nodes.len() + clusters.len(), nodes.len() + clusters.len() + 1);
    let mut room = vec![vec![0.0; sink + 1]; sink + 1];
    room[source][..nodes.len()].copy_from_slice(cores);
    for (index, node) in nodes.iter().enumerate() {
        room[index][nodes.len()..source].copy_from_slice(&node.wants);
        if let Some(parent) = node.parent {
            room[parent][index] = 1e9;
            room[source][parent] -= cores[index];
        }
    }
    clusters.iter().enumerate().for_each(|(index, &size)| room[nodes.len() + index][sink] = size);
    let needed: f64 = room[source].iter().sum();
    room[source].iter().all(|&own| own > -1e-6) && maximum_flow(room, source, sink) > needed - 1e-5
}

/// Each group's cores. Level by level, all grow by their shares until they can grow no further.
pub fn fair(nodes: &[Node], clusters: &[f64]) -> Vec<f64> {
    let (mut cores, all) = (vec![0.0; nodes.len()], clusters.iter().sum::<f64>());
    let below = |parent: Option<usize>| {
        (0..nodes.len()).filter(move |&index| nodes[index].parent == parent)
    };
    let mut level: Vec<usize> = below(None).collect();
    while !level.is_empty() {
        let mut speeds = vec![0.0; nodes.len()];
        for &index in &level {
            let Node { parent, share, .. } = nodes[index];
            let shares: f64 = below(parent).map(|sibling| nodes[sibling].share).sum();
            speeds[index] = parent.map_or(all, |parent| cores[parent]) * share / shares;
        }
        while let Some(fastest) =
            speeds.iter().copied().filter(|&speed| speed > 1e-3).reduce(f64::max)
        {
            let after = |time: f64| {
                cores.iter().zip(&speeds).map(|(own, speed)| own + speed * time).collect::<Vec<_>>()
            };
            let (mut low, mut high) = (0.0, all / fastest);
            for _ in 0..22 {
                let middle = f64::midpoint(low, high);
                *(if is_possible(nodes, clusters, &after(middle)) {
                    &mut low
                } else {
                    &mut high
                }) = middle;
            }
            cores = after(low);
            for &index in &level {
                let mut more = cores.clone();
                more[index] += 0.05;
                if !is_possible(nodes, clusters, &more) {
                    speeds[index] = 0.0;
                }
            }
        }
        level = level.iter().flat_map(|&parent| below(Some(parent))).collect();
    }
    cores
}

#[test]
fn parents_trade_clusters_so_that_a_subgroup_gets_its_share() {
    let node = |parent, wants: [f64; 2]| Node { parent, share: 1.0, wants: wants.into() };
    let nodes = [
        node(None, [0.0; 2]),
        node(Some(0), [1e9; 2]),
        node(Some(0), [0.0, 1e9]),
        node(None, [1e9; 2]),
    ];
    let cores: Vec<_> = fair(&nodes, &[1500.0, 500.0]).iter().map(|cores| cores.round()).collect();
    assert_eq!(cores, [1000.0, 500.0, 500.0, 1000.0]);
}
