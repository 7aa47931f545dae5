CREATE TABLE public.aa_approvals (
    approval_id text NOT NULL,
    owner text NOT NULL,
    run_id text NOT NULL,
    call_id text NOT NULL,
    rejoin_key text NOT NULL,
    status text NOT NULL,
    phase text NOT NULL,
    record text NOT NULL,
    checksum text NOT NULL,
    "position" bigint NOT NULL
);
CREATE SEQUENCE public.aa_approvals_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.aa_approvals_position_seq OWNED BY public.aa_approvals."position";
CREATE TABLE public.aa_budget_accounts (
    key text NOT NULL,
    spent_nanos bigint NOT NULL,
    period_end double precision,
    updated_at double precision NOT NULL
);
CREATE TABLE public.aa_budget_holds (
    key text NOT NULL,
    id text NOT NULL,
    nanos bigint NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.aa_formats (
    name text NOT NULL,
    version integer NOT NULL
);
CREATE TABLE public.aa_run_entries (
    run bigint NOT NULL,
    "position" integer NOT NULL,
    entry text NOT NULL
);
CREATE TABLE public.aa_runs (
    id bigint NOT NULL,
    run_id text NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    status text NOT NULL,
    waiting text NOT NULL,
    seal text NOT NULL,
    length integer NOT NULL,
    epoch integer NOT NULL,
    lease_until double precision NOT NULL,
    updated_at double precision NOT NULL
);
CREATE SEQUENCE public.aa_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.aa_runs_id_seq OWNED BY public.aa_runs.id;
ALTER TABLE ONLY public.aa_approvals ALTER COLUMN "position" SET DEFAULT nextval('public.aa_approvals_position_seq'::regclass);
ALTER TABLE ONLY public.aa_runs ALTER COLUMN id SET DEFAULT nextval('public.aa_runs_id_seq'::regclass);
INSERT INTO public.aa_approvals VALUES ('apr_2b8322e2c84b4a68ac74fe5d9447852b', 'user:ann', 'run', 'waiting', '', 'pending', 'waiting', '{"request": {"approval_id": "apr_2b8322e2c84b4a68ac74fe5d9447852b", "run_id": "run", "call_id": "waiting", "tool": "refund", "arguments": {"order": "waiting"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.8449116, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 1}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "1cce0b4b3bc96dfb496865db65aba0c8a195234676ecaff7bda2e0bc1d361e69", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}', 'cbaaab71714a5c02d3d38a5eb4c9eea57faa6dfb28939d3be6705ecc8614d242', 1);
INSERT INTO public.aa_approvals VALUES ('apr_f376bb54445c46ca9bd14c36c758524f', 'user:ann', 'run', 'approved', '', 'approved', 'waiting', '{"request": {"approval_id": "apr_f376bb54445c46ca9bd14c36c758524f", "run_id": "run", "call_id": "approved", "tool": "refund", "arguments": {"order": "approved"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.8507214, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "approved", "decision": {"approved": true, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599978.8772564}, "consumed": false, "args_digest": "cc98ac8cfb532e979545a27a3a89f5a6fbcf84ca6e018c1bfb20a4e634988589", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}', 'f57f5db61e9554083603fe039b0228d4b7f1992a88c83e9c73a671df289ffc6d', 2);
INSERT INTO public.aa_approvals VALUES ('apr_4822ab60cab447aeae96ac1483579425', 'user:ann', 'run', 'denied', '', 'denied', 'finished', '{"request": {"approval_id": "apr_4822ab60cab447aeae96ac1483579425", "run_id": "run", "call_id": "denied", "tool": "refund", "arguments": {"order": "denied"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.8547215, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 3}}}}, "status": "denied", "decision": {"approved": false, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599978.8861923}, "consumed": false, "args_digest": "e1987f8ced1146966ec27df1ebfe284ca4dbd1e04eb65a0aa05de11b0233633f", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}', 'efec10e2ea6ea12f4af7cf2620539e061db8790b07f2ec966a0c2d334e8d3374', 3);
INSERT INTO public.aa_approvals VALUES ('apr_dcd1b42a10cb4f61b48f710fa83495b9', 'user:ann', 'run', 'in doubt', '', 'approved', 'started', '{"request": {"approval_id": "apr_dcd1b42a10cb4f61b48f710fa83495b9", "run_id": "run", "call_id": "in doubt", "tool": "refund", "arguments": {"order": "in doubt"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.8730576, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 5}}}}, "status": "approved", "decision": {"approved": true, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599978.8913136}, "consumed": true, "args_digest": "66857249753cfcc8ff4395417fc7b8d4e9abc86aec2da40c5feca0185181404b", "starts": 1, "started_at": 1798599978.906072, "outcome": null, "notes": {}}', 'b91885ab631a7f524590cfd0717f32c884bbbc7ad857b519c07bb77c97f97ef8', 5);
INSERT INTO public.aa_approvals VALUES ('apr_61c196a887cc486387af902008befab5', '', 'loop', 'call_2', '', 'pending', 'waiting', '{"request": {"approval_id": "apr_61c196a887cc486387af902008befab5", "run_id": "loop", "call_id": "call_2", "tool": "refund", "arguments": {"order": "loop"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599979.0606668, "expires_at": null, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "5b00f30023971b23d44103df007abfdea7bf2b106b42b033bd0f4cea09f12430", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {"run": {"marks": [], "counters": {"calls": 2}}}}', 'b2468905a0e258f038103afdb8657b21ba20be64b3104190db48eef78acd1f9a', 7);
INSERT INTO public.aa_approvals VALUES ('apr_93aefb120ae64010afbaaee9c1e01a09', 'user:ann', 'run', 'done', '', 'approved', 'finished', '{"request": {"approval_id": "apr_93aefb120ae64010afbaaee9c1e01a09", "run_id": "run", "call_id": "done", "tool": "refund", "arguments": {"order": "done"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.8627865, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 4}}}}, "status": "approved", "decision": {"approved": true, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599978.888774}, "consumed": true, "args_digest": "3713c813dab6a993f9dc7e2d919541df3bd0b729dd9b485a911b54660ed23daf", "starts": 1, "started_at": 1798599978.8991172, "outcome": {"value": "refund", "error": null, "finished_at": 1798599978.9001784, "settled_by": ""}, "notes": {}}', '3809634fc46d1eac29a9c337a16a1dcbe978787324bacfdaf910b89acb6c06ea', 4);
INSERT INTO public.aa_approvals VALUES ('apr_bbd44b26cafd445688fc70c82e62b5de', '', 'paused', '8eaa6676c5b6/1.refund.call', '', 'pending', 'waiting', '{"request": {"approval_id": "apr_bbd44b26cafd445688fc70c82e62b5de", "run_id": "paused", "call_id": "8eaa6676c5b6/1.refund.call", "tool": "refund", "arguments": {"order": "flow"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.9815218, "expires_at": null, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "8eaa6676c5b6/1.refund"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "1932abc73730fced20ff3d3a2026ea25e55915624dbd2e03c8f77f4671d67a73", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}', 'fc3ab695480569034e3d9f71c1c46639dfd77acf3a1c424402c41cfb7fd18f08', 6);
INSERT INTO public.aa_budget_accounts VALUES ('["budget","global",""]', 250000000, NULL, 1798599979.1269298);
INSERT INTO public.aa_budget_holds VALUES ('["budget","global",""]', 'in flight', 250000000, 4000000000);
INSERT INTO public.aa_formats VALUES ('approvals', 1);
INSERT INTO public.aa_formats VALUES ('checkpoints', 1);
INSERT INTO public.aa_formats VALUES ('budgets', 1);
INSERT INTO public.aa_run_entries VALUES (1, 0, '{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "8eaa6676c5b6", "position": {"in": {"state": {"to": {"order": "flow", "trail": []}}, "frontier": {"to": ["mail"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO public.aa_run_entries VALUES (1, 1, '{"memo": "args:8eaa6676c5b6/0.mail", "value": {"order": "flow"}}');
INSERT INTO public.aa_run_entries VALUES (1, 2, '{"call": "8eaa6676c5b6/0.mail.call", "tool": "mail", "fingerprint": "mail[(''order'', ''flow'')]", "arguments": {"order": "flow"}, "at": 1798599978.963017}');
INSERT INTO public.aa_run_entries VALUES (1, 3, '{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO public.aa_run_entries VALUES (1, 4, '{"call": "8eaa6676c5b6/0.mail.call", "outcome": {"value": "mail"}}');
INSERT INTO public.aa_run_entries VALUES (1, 5, '{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["mail"]}}}, "frontier": {"to": ["refund"]}, "visits": {"in": {"mail": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO public.aa_run_entries VALUES (1, 6, '{"memo": "args:8eaa6676c5b6/1.refund", "value": {"order": "flow"}}');
INSERT INTO public.aa_run_entries VALUES (1, 7, '{"waiting": [{"approval_id": "apr_bbd44b26cafd445688fc70c82e62b5de", "run_id": "paused", "call_id": "8eaa6676c5b6/1.refund.call", "tool": "refund", "arguments": {"order": "flow"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599978.9815218, "expires_at": null, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "8eaa6676c5b6/1.refund"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}], "denied_at": null}');
INSERT INTO public.aa_run_entries VALUES (1, 8, '{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO public.aa_run_entries VALUES (2, 0, '{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "bad1612a8355", "position": {"in": {"state": {"to": {"order": "over", "trail": []}}, "frontier": {"to": ["first"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO public.aa_run_entries VALUES (2, 1, '{"memo": "args:bad1612a8355/0.first", "value": {"order": "over"}}');
INSERT INTO public.aa_run_entries VALUES (2, 2, '{"call": "bad1612a8355/0.first.call", "tool": "mail", "fingerprint": "mail[(''order'', ''over'')]", "arguments": {"order": "over"}, "at": 1798599978.9957345}');
INSERT INTO public.aa_run_entries VALUES (2, 3, '{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO public.aa_run_entries VALUES (2, 4, '{"call": "bad1612a8355/0.first.call", "outcome": {"value": "mail"}}');
INSERT INTO public.aa_run_entries VALUES (2, 5, '{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["mail"]}}}, "frontier": {"to": ["second"]}, "visits": {"in": {"first": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO public.aa_run_entries VALUES (2, 6, '{"memo": "args:bad1612a8355/1.second", "value": {"order": "over"}}');
INSERT INTO public.aa_run_entries VALUES (2, 7, '{"call": "bad1612a8355/1.second.call", "tool": "look", "fingerprint": "look[(''order'', ''over'')]", "arguments": {"order": "over"}, "at": 1798599979.006441, "is_safe": true}');
INSERT INTO public.aa_run_entries VALUES (2, 8, '{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO public.aa_run_entries VALUES (2, 9, '{"call": "bad1612a8355/1.second.call", "outcome": {"value": "look"}}');
INSERT INTO public.aa_run_entries VALUES (2, 10, '{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"add": ["look"]}}}, "frontier": {"to": []}, "visits": {"in": {"second": {"to": 1}}}, "steps": {"to": 2}}}}');
INSERT INTO public.aa_run_entries VALUES (3, 0, '{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "5e5da4d471cb", "position": {"in": {"state": {"to": {"order": "cut", "trail": []}}, "frontier": {"to": ["first"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO public.aa_run_entries VALUES (3, 1, '{"memo": "args:5e5da4d471cb/0.first", "value": {"order": "cut"}}');
INSERT INTO public.aa_run_entries VALUES (3, 2, '{"call": "5e5da4d471cb/0.first.call", "tool": "mail", "fingerprint": "mail[(''order'', ''cut'')]", "arguments": {"order": "cut"}, "at": 1798599979.0215607}');
INSERT INTO public.aa_run_entries VALUES (3, 3, '{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO public.aa_run_entries VALUES (3, 4, '{"call": "5e5da4d471cb/0.first.call", "outcome": {"value": "mail"}}');
INSERT INTO public.aa_run_entries VALUES (3, 5, '{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["mail"]}}}, "frontier": {"to": ["second"]}, "visits": {"in": {"first": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO public.aa_run_entries VALUES (3, 6, '{"memo": "args:5e5da4d471cb/1.second", "value": {"order": "cut"}}');
INSERT INTO public.aa_run_entries VALUES (3, 7, '{"call": "5e5da4d471cb/1.second.call", "tool": "look", "fingerprint": "look[(''order'', ''cut'')]", "arguments": {"order": "cut"}, "at": 1798599979.0323722, "is_safe": true}');
INSERT INTO public.aa_run_entries VALUES (3, 8, '{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO public.aa_run_entries VALUES (3, 9, '{"call": "5e5da4d471cb/1.second.call", "may_retry": true}');
INSERT INTO public.aa_run_entries VALUES (4, 0, '{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "tool_loop", "messages": [{"role": "user", "content": "Go", "tool_calls": [], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO public.aa_run_entries VALUES (4, 1, '{"messages": [{"role": "assistant", "content": "", "tool_calls": [{"name": "mail", "arguments": {"order": "loop"}, "id": "call_1", "malformed": ""}], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO public.aa_run_entries VALUES (4, 2, '{"call": "call_1", "tool": "mail", "fingerprint": "mail[(''order'', ''loop'')]", "arguments": {"order": "loop"}, "at": 1798599979.052049}');
INSERT INTO public.aa_run_entries VALUES (4, 3, '{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO public.aa_run_entries VALUES (4, 4, '{"call": "call_1", "outcome": {"value": "mail"}}');
INSERT INTO public.aa_run_entries VALUES (4, 5, '{"messages": [{"role": "tool", "content": "mail", "tool_calls": [], "tool_call_id": "call_1", "name": "mail", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO public.aa_run_entries VALUES (4, 6, '{"ends_step": true}');
INSERT INTO public.aa_run_entries VALUES (4, 7, '{"messages": [{"role": "assistant", "content": "", "tool_calls": [{"name": "refund", "arguments": {"order": "loop"}, "id": "call_2", "malformed": ""}], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO public.aa_run_entries VALUES (4, 8, '{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO public.aa_runs VALUES (1, 'paused', '', 'return', 'paused', '["apr_bbd44b26cafd445688fc70c82e62b5de"]', 'bbb25351ec2306d00b63b08dc4dba77d116f950c1b0b8d8c4f98d44bc602b8df', 9, 1, 0, 1798599978.9854069);
INSERT INTO public.aa_runs VALUES (2, 'over', '', 'letters', 'done', '[]', 'd4b521395d550377912425a77cb569a103178bc96428bb0424611286fc5b9fe2', 11, 1, 0, 1798599979.0130863);
INSERT INTO public.aa_runs VALUES (3, 'running', '', 'letters', 'running', '[]', '71d76b1c3262320b7027eb92f1890ef96aea74f8c75b3ac5d834cbd2bf75d069', 10, 1, 0, 1798599979.039142);
INSERT INTO public.aa_runs VALUES (4, 'loop', '', 'tool_loop', 'paused', '["apr_61c196a887cc486387af902008befab5"]', '2303888c7ca10194fb39972cd3411903a92c3c86dcb00acbb899ee25b5dab22a', 9, 1, 0, 1798599979.0663176);
SELECT pg_catalog.setval('public.aa_approvals_position_seq', 7, true);
SELECT pg_catalog.setval('public.aa_runs_id_seq', 4, true);
ALTER TABLE ONLY public.aa_approvals
    ADD CONSTRAINT aa_approvals_approval_id_key UNIQUE (approval_id);
ALTER TABLE ONLY public.aa_approvals
    ADD CONSTRAINT aa_approvals_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.aa_approvals
    ADD CONSTRAINT aa_approvals_run_id_owner_call_id_key UNIQUE (run_id, owner, call_id);
ALTER TABLE ONLY public.aa_budget_accounts
    ADD CONSTRAINT aa_budget_accounts_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.aa_budget_holds
    ADD CONSTRAINT aa_budget_holds_pkey PRIMARY KEY (key, id);
ALTER TABLE ONLY public.aa_formats
    ADD CONSTRAINT aa_formats_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.aa_run_entries
    ADD CONSTRAINT aa_run_entries_pkey PRIMARY KEY (run, "position");
ALTER TABLE ONLY public.aa_runs
    ADD CONSTRAINT aa_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.aa_runs
    ADD CONSTRAINT aa_runs_run_id_owner_key UNIQUE (run_id, owner);
CREATE INDEX aa_approvals_by_phase ON public.aa_approvals USING btree (phase);
CREATE INDEX aa_approvals_by_rejoin_key ON public.aa_approvals USING btree (run_id, owner, rejoin_key);
CREATE INDEX aa_budget_holds_by_expiry ON public.aa_budget_holds USING btree (expires_at);
CREATE INDEX aa_runs_by_status ON public.aa_runs USING btree (status, name);
