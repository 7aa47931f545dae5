BEGIN TRANSACTION;
CREATE TABLE aa_approvals (
        approval_id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, run_id TEXT NOT NULL,
        call_id TEXT NOT NULL, rejoin_key TEXT NOT NULL, status TEXT NOT NULL, phase TEXT NOT NULL,
        record TEXT NOT NULL, checksum TEXT NOT NULL, position INTEGER PRIMARY KEY,
        UNIQUE (run_id, owner, call_id));
INSERT INTO "aa_approvals" VALUES('apr_169326d25de44a4b863aa9d975b59ac3','user:ann','run','waiting','','pending','waiting','{"request": {"approval_id": "apr_169326d25de44a4b863aa9d975b59ac3", "run_id": "run", "call_id": "waiting", "tool": "refund", "arguments": {"order": "waiting"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.3484292, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 1}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "1cce0b4b3bc96dfb496865db65aba0c8a195234676ecaff7bda2e0bc1d361e69", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','bb58225faa99ceaadd06fb4680c4be84da072a42f042fa24ef4772506611b056',1);
INSERT INTO "aa_approvals" VALUES('apr_8c5380a5ea5345c7a8bfa89c9374eeea','user:ann','run','approved','','approved','waiting','{"request": {"approval_id": "apr_8c5380a5ea5345c7a8bfa89c9374eeea", "run_id": "run", "call_id": "approved", "tool": "refund", "arguments": {"order": "approved"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.3512967, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "approved", "decision": {"approved": true, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599976.3575401}, "consumed": false, "args_digest": "cc98ac8cfb532e979545a27a3a89f5a6fbcf84ca6e018c1bfb20a4e634988589", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','e7355ec23e01eb39a69a3042b5d638f6594628bb6048b90473af725a09f3bd1d',2);
INSERT INTO "aa_approvals" VALUES('apr_bf8b3d7fc3934a24a1000a98f602aee1','user:ann','run','denied','','denied','finished','{"request": {"approval_id": "apr_bf8b3d7fc3934a24a1000a98f602aee1", "run_id": "run", "call_id": "denied", "tool": "refund", "arguments": {"order": "denied"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.3526342, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 3}}}}, "status": "denied", "decision": {"approved": false, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599976.3584116}, "consumed": false, "args_digest": "e1987f8ced1146966ec27df1ebfe284ca4dbd1e04eb65a0aa05de11b0233633f", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','52b57659f9d55f8f2ed632066e8f68274ba26a7c607daacff4735517a897c2ef',3);
INSERT INTO "aa_approvals" VALUES('apr_bc49fe53fcfe46caa153d76a3946a949','user:ann','run','done','','approved','finished','{"request": {"approval_id": "apr_bc49fe53fcfe46caa153d76a3946a949", "run_id": "run", "call_id": "done", "tool": "refund", "arguments": {"order": "done"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.3537953, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 4}}}}, "status": "approved", "decision": {"approved": true, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599976.3591278}, "consumed": true, "args_digest": "3713c813dab6a993f9dc7e2d919541df3bd0b729dd9b485a911b54660ed23daf", "starts": 1, "started_at": 1798599976.3609142, "outcome": {"value": "refund", "error": null, "finished_at": 1798599976.361499, "settled_by": ""}, "notes": {}}','57dfe735fb2a63ae1ae0abe1b0bce083c49bc51ce933307569da83d8652cd46b',4);
INSERT INTO "aa_approvals" VALUES('apr_5928d887632749dda40cbf5525a44ea8','user:ann','run','in doubt','','approved','started','{"request": {"approval_id": "apr_5928d887632749dda40cbf5525a44ea8", "run_id": "run", "call_id": "in doubt", "tool": "refund", "arguments": {"order": "in doubt"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.3551989, "expires_at": null, "caller": {"owner": "user:ann", "user_id": "ann", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 5}}}}, "status": "approved", "decision": {"approved": true, "edited_args": null, "reason": "", "decided_by": "", "decided_at": 1798599976.3597648}, "consumed": true, "args_digest": "66857249753cfcc8ff4395417fc7b8d4e9abc86aec2da40c5feca0185181404b", "starts": 1, "started_at": 1798599976.362728, "outcome": null, "notes": {}}','4adb70873d3e9c7c57557771c37d8ed3fa34038e199b0e6f59051fc72eeae756',5);
INSERT INTO "aa_approvals" VALUES('apr_2f67e3454a90483f9ee0382307c293ef','','paused','43fb74ff380e/1.refund.call','','pending','waiting','{"request": {"approval_id": "apr_2f67e3454a90483f9ee0382307c293ef", "run_id": "paused", "call_id": "43fb74ff380e/1.refund.call", "tool": "refund", "arguments": {"order": "flow"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.369703, "expires_at": null, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "43fb74ff380e/1.refund"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "1932abc73730fced20ff3d3a2026ea25e55915624dbd2e03c8f77f4671d67a73", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','525ad2cc46c8da02fc7a88fad184e51f72e14e0afde8d36b2e69cf117a884899',6);
INSERT INTO "aa_approvals" VALUES('apr_51035cd15ef248b3ab6b5aade32119fe','','loop','call_2','','pending','waiting','{"request": {"approval_id": "apr_51035cd15ef248b3ab6b5aade32119fe", "run_id": "loop", "call_id": "call_2", "tool": "refund", "arguments": {"order": "loop"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.3911972, "expires_at": null, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "5b00f30023971b23d44103df007abfdea7bf2b106b42b033bd0f4cea09f12430", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {"run": {"marks": [], "counters": {"calls": 2}}}}','7e0cd59fd299a9cc6b6e131d1b73ce733548040f27b68df784902e69df0c449f',7);
CREATE TABLE aa_budget_accounts (
        key TEXT PRIMARY KEY,
        spent_nanos INTEGER NOT NULL,
        period_end REAL,
        updated_at REAL NOT NULL
    ) WITHOUT ROWID;
INSERT INTO "aa_budget_accounts" VALUES('["budget","global",""]',250000000,NULL,1.79859997639533448219e+09);
CREATE TABLE aa_budget_holds (
        key TEXT NOT NULL,
        id TEXT NOT NULL,
        nanos INTEGER NOT NULL,
        expires_at REAL NOT NULL,
        PRIMARY KEY (key, id)
    ) WITHOUT ROWID;
INSERT INTO "aa_budget_holds" VALUES('["budget","global",""]','in flight',250000000,4000000000.0);
CREATE TABLE aa_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "aa_formats" VALUES('approvals',1);
INSERT INTO "aa_formats" VALUES('checkpoints',1);
INSERT INTO "aa_formats" VALUES('budgets',1);
CREATE TABLE aa_run_entries (
        run INTEGER NOT NULL, position INTEGER NOT NULL, entry TEXT NOT NULL,
        PRIMARY KEY (run, position)) WITHOUT ROWID;
INSERT INTO "aa_run_entries" VALUES(1,0,'{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "43fb74ff380e", "position": {"in": {"state": {"to": {"order": "flow", "trail": []}}, "frontier": {"to": ["mail"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO "aa_run_entries" VALUES(1,1,'{"memo": "args:43fb74ff380e/0.mail", "value": {"order": "flow"}}');
INSERT INTO "aa_run_entries" VALUES(1,2,'{"call": "43fb74ff380e/0.mail.call", "tool": "mail", "fingerprint": "mail[(''order'', ''flow'')]", "arguments": {"order": "flow"}, "at": 1798599976.3659475}');
INSERT INTO "aa_run_entries" VALUES(1,3,'{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO "aa_run_entries" VALUES(1,4,'{"call": "43fb74ff380e/0.mail.call", "outcome": {"value": "mail"}}');
INSERT INTO "aa_run_entries" VALUES(1,5,'{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["mail"]}}}, "frontier": {"to": ["refund"]}, "visits": {"in": {"mail": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO "aa_run_entries" VALUES(1,6,'{"memo": "args:43fb74ff380e/1.refund", "value": {"order": "flow"}}');
INSERT INTO "aa_run_entries" VALUES(1,7,'{"waiting": [{"approval_id": "apr_2f67e3454a90483f9ee0382307c293ef", "run_id": "paused", "call_id": "43fb74ff380e/1.refund.call", "tool": "refund", "arguments": {"order": "flow"}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798599976.369703, "expires_at": null, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "43fb74ff380e/1.refund"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}], "denied_at": null}');
INSERT INTO "aa_run_entries" VALUES(1,8,'{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO "aa_run_entries" VALUES(2,0,'{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "719229c576ef", "position": {"in": {"state": {"to": {"order": "over", "trail": []}}, "frontier": {"to": ["first"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO "aa_run_entries" VALUES(2,1,'{"memo": "args:719229c576ef/0.first", "value": {"order": "over"}}');
INSERT INTO "aa_run_entries" VALUES(2,2,'{"call": "719229c576ef/0.first.call", "tool": "mail", "fingerprint": "mail[(''order'', ''over'')]", "arguments": {"order": "over"}, "at": 1798599976.3734128}');
INSERT INTO "aa_run_entries" VALUES(2,3,'{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO "aa_run_entries" VALUES(2,4,'{"call": "719229c576ef/0.first.call", "outcome": {"value": "mail"}}');
INSERT INTO "aa_run_entries" VALUES(2,5,'{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["mail"]}}}, "frontier": {"to": ["second"]}, "visits": {"in": {"first": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO "aa_run_entries" VALUES(2,6,'{"memo": "args:719229c576ef/1.second", "value": {"order": "over"}}');
INSERT INTO "aa_run_entries" VALUES(2,7,'{"call": "719229c576ef/1.second.call", "tool": "look", "fingerprint": "look[(''order'', ''over'')]", "arguments": {"order": "over"}, "at": 1798599976.3757427, "is_safe": true}');
INSERT INTO "aa_run_entries" VALUES(2,8,'{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO "aa_run_entries" VALUES(2,9,'{"call": "719229c576ef/1.second.call", "outcome": {"value": "look"}}');
INSERT INTO "aa_run_entries" VALUES(2,10,'{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"add": ["look"]}}}, "frontier": {"to": []}, "visits": {"in": {"second": {"to": 1}}}, "steps": {"to": 2}}}}');
INSERT INTO "aa_run_entries" VALUES(3,0,'{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "4fb1e0bc1f25", "position": {"in": {"state": {"to": {"order": "cut", "trail": []}}, "frontier": {"to": ["first"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO "aa_run_entries" VALUES(3,1,'{"memo": "args:4fb1e0bc1f25/0.first", "value": {"order": "cut"}}');
INSERT INTO "aa_run_entries" VALUES(3,2,'{"call": "4fb1e0bc1f25/0.first.call", "tool": "mail", "fingerprint": "mail[(''order'', ''cut'')]", "arguments": {"order": "cut"}, "at": 1798599976.379204}');
INSERT INTO "aa_run_entries" VALUES(3,3,'{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO "aa_run_entries" VALUES(3,4,'{"call": "4fb1e0bc1f25/0.first.call", "outcome": {"value": "mail"}}');
INSERT INTO "aa_run_entries" VALUES(3,5,'{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["mail"]}}}, "frontier": {"to": ["second"]}, "visits": {"in": {"first": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO "aa_run_entries" VALUES(3,6,'{"memo": "args:4fb1e0bc1f25/1.second", "value": {"order": "cut"}}');
INSERT INTO "aa_run_entries" VALUES(3,7,'{"call": "4fb1e0bc1f25/1.second.call", "tool": "look", "fingerprint": "look[(''order'', ''cut'')]", "arguments": {"order": "cut"}, "at": 1798599976.3813164, "is_safe": true}');
INSERT INTO "aa_run_entries" VALUES(3,8,'{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO "aa_run_entries" VALUES(3,9,'{"call": "4fb1e0bc1f25/1.second.call", "may_retry": true}');
INSERT INTO "aa_run_entries" VALUES(4,0,'{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "tool_loop", "messages": [{"role": "user", "content": "Go", "tool_calls": [], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO "aa_run_entries" VALUES(4,1,'{"messages": [{"role": "assistant", "content": "", "tool_calls": [{"name": "mail", "arguments": {"order": "loop"}, "id": "call_1", "malformed": ""}], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO "aa_run_entries" VALUES(4,2,'{"call": "call_1", "tool": "mail", "fingerprint": "mail[(''order'', ''loop'')]", "arguments": {"order": "loop"}, "at": 1798599976.3890512}');
INSERT INTO "aa_run_entries" VALUES(4,3,'{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO "aa_run_entries" VALUES(4,4,'{"call": "call_1", "outcome": {"value": "mail"}}');
INSERT INTO "aa_run_entries" VALUES(4,5,'{"messages": [{"role": "tool", "content": "mail", "tool_calls": [], "tool_call_id": "call_1", "name": "mail", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO "aa_run_entries" VALUES(4,6,'{"ends_step": true}');
INSERT INTO "aa_run_entries" VALUES(4,7,'{"messages": [{"role": "assistant", "content": "", "tool_calls": [{"name": "refund", "arguments": {"order": "loop"}, "id": "call_2", "malformed": ""}], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO "aa_run_entries" VALUES(4,8,'{"counts": {"marks": [], "counters": {"calls": 2}}}');
CREATE TABLE aa_runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL, owner TEXT NOT NULL,
        name TEXT NOT NULL, status TEXT NOT NULL, waiting TEXT NOT NULL, length INTEGER NOT NULL,
        seal TEXT NOT NULL, epoch INTEGER NOT NULL, lease_until REAL NOT NULL,
        updated_at REAL NOT NULL, UNIQUE (run_id, owner));
INSERT INTO "aa_runs" VALUES(1,'paused','','return','paused','["apr_2f67e3454a90483f9ee0382307c293ef"]',9,'d28badb81c28a3e449cec5043204021abc47415e5876edaa0f9691daaef50497',1,0.0,1.79859997637083935742e+09);
INSERT INTO "aa_runs" VALUES(2,'over','','letters','done','[]',11,'0c7482c6f4f89194acfca52e98a7b6dd542a889aae14775f6e94531b6de8dff1',1,0.0,1.79859997637727665907e+09);
INSERT INTO "aa_runs" VALUES(3,'running','','letters','running','[]',10,'a3f0bea44e643914ba8ed18c6a41096fc8854c50f727b8bad113b8ccf7bab6b2',1,0.0,1.79859997638277077681e+09);
INSERT INTO "aa_runs" VALUES(4,'loop','','tool_loop','paused','["apr_51035cd15ef248b3ab6b5aade32119fe"]',9,'651dbbe809b5b317a8bbb8fbc269ffc96b96100ea0660bea1fc5b6f40b9797c0',1,0.0,1.79859997639299416544e+09);
CREATE INDEX aa_approvals_by_phase ON aa_approvals (phase);
CREATE INDEX aa_approvals_by_rejoin_key ON aa_approvals (run_id, owner, rejoin_key);
CREATE INDEX aa_runs_by_status ON aa_runs (status, name);
CREATE INDEX aa_budget_holds_by_expiry ON aa_budget_holds (expires_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('aa_runs',4);
COMMIT;
