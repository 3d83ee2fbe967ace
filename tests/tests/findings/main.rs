//! Findings, exemptions from budgets, and the HTML report.

mod exemptions;
