//! `BadRequest`: no kubelet would make this CSR. The approver's parser is the test.

use super::{Finding, Words};

pub(super) fn words(_: Finding<'_>, problem: &str) -> Words {
    Words::new(problem, "delete the CSR, and find out what made it")
}
