-- For filtered lists, which must not read every row to find a few.
CREATE INDEX tasks_by_project_and_status ON tasks (project, status, seq);
-- Ordinary calls stay out of these two, and pay nothing for them.
CREATE INDEX audit_risky ON audit (risk, seq) WHERE risk = 'high' OR risk = 'critical';
CREATE INDEX audit_unusual ON audit (outcome, seq)
    WHERE outcome = 'approved' OR outcome = 'rejected' OR outcome = 'error' OR outcome = 'denied' OR outcome = 'uncertain';
CREATE INDEX model_calls_by_task ON model_calls (task_id, project, ended_at) WHERE task_id IS NOT NULL;
-- Totals are summed from this alone, already grouped.
CREATE INDEX model_calls_totals ON model_calls (
    project, model, purpose, ended_at,
    estimated, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost
);
