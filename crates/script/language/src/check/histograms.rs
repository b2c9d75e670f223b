//! Checks histograms, their buckets, and `foreach` over those.

use super::calls::{check_count, constant};
use super::variables::Access;
use super::{Checker, INTEGER};
use crate::error::ScriptResult;
use crate::limits;
use crate::parse::{AstKind, AstNode, Comparison, Name, Operator};
use crate::program::{Node, Op};
use crate::run::HistogramScale;

pub struct Histogram {
    /// The global that holds the statistics.
    pub slot: usize,
    /// An index into that global's histograms.
    pub index: usize,
    pub keys: Vec<Node>,
}

impl Checker<'_> {
    pub(super) fn histogram(&mut self, tree: &AstNode) -> ScriptResult<Histogram> {
        let span = tree.span;
        let (AstKind::Call(name), true) = (&tree.kind, tree.is_histogram()) else {
            return Err(span.error("expected `@hist_log` or `@hist_linear`"));
        };
        let count = if name == "@hist_log" { 1 } else { 4 };
        check_count(name, tree.children.len(), count, count, span)?;
        let scale = match &tree.children[..] {
            [_, low, high, width] => {
                HistogramScale::linear(constant(low)?, constant(high)?, constant(width)?)
            }
            _ => Some(HistogramScale::Logarithmic),
        };
        let scale = scale.ok_or_else(|| {
            let max = limits::LINEAR_BUCKETS;
            span.error(format!("`{name}` takes a low, a high and a width for 1 to {max} buckets"))
        })?;
        let (slot, keys) = self.aggregate(&tree.children[0], Access::Read)?;
        let scales = &mut self.globals[slot].histograms;
        let index = scales.iter().position(|known| *known == scale).unwrap_or_else(|| {
            scales.push(scale);
            scales.len() - 1
        });
        Ok(Histogram { slot, index, keys })
    }

    pub(super) fn bucket(&mut self, histogram: &AstNode, number: Node) -> ScriptResult<Node> {
        let Histogram { slot, index, mut keys } = self.histogram(histogram)?;
        keys.push(number);
        Ok(Node::new(Op::Bucket(slot, index), keys, INTEGER, histogram.span))
    }

    /// Makes a plain loop over the buckets' numbers. `children` are those of the `foreach`.
    pub(super) fn foreach_bucket(
        &mut self,
        children: &[AstNode],
        key: &Name,
        value: Option<&Name>,
    ) -> ScriptResult<Vec<Node>> {
        let histogram = &children[0];
        let Histogram { slot, index, .. } = self.histogram(histogram)?;
        let buckets = self.globals[slot].histograms[index].buckets() as i64;
        let [counter, limit] = [(); 2].map(|()| self.hidden_local(INTEGER, histogram.span));
        let node = |op, children| Node::new(op, children, INTEGER, histogram.span);
        let leaf = |op| node(op, Vec::new());
        let below = |end| {
            let less = Comparison::from_symbol("<").expect("it is a comparison");
            node(Op::Compare(less), vec![leaf(Op::Read(counter)), leaf(end)])
        };
        let mut body = vec![Node::assign(self.bind(key, INTEGER)?, None, leaf(Op::Read(counter)))];
        if let Some(name) = value {
            let count = self.bucket(histogram, leaf(Op::Read(counter)))?;
            body.push(Node::assign(self.bind(name, INTEGER)?, None, count));
        }
        let set_limit = Node::assign(limit, None, self.typed(&children[1], INTEGER)?);
        body.push(self.loop_body(&children[2])?);
        let test = node(Op::And, vec![below(Op::Integer(buckets)), below(Op::Read(limit))]);
        let step = Node::assign(counter, Some(Operator::Add), leaf(Op::Integer(1)));
        Ok(vec![
            set_limit,
            Node::assign(counter, None, leaf(Op::Integer(0))),
            node(Op::Loop, vec![test, step, node(Op::Block, body)]),
        ])
    }
}
