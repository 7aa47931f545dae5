BEGIN TRANSACTION;
CREATE TABLE aa_approvals (
        approval_id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, run_id TEXT NOT NULL,
        call_id TEXT NOT NULL, rejoin_key TEXT NOT NULL, status TEXT NOT NULL, phase TEXT NOT NULL,
        record TEXT NOT NULL, checksum TEXT NOT NULL, position INTEGER PRIMARY KEY,
        UNIQUE (run_id, owner, call_id));
INSERT INTO "aa_approvals" VALUES('apr_92e86aed8ae240639f4b78faa91d1207','user:u1','flow','c1a62d44d56c/1.refund1.call','','pending','waiting','{"request": {"approval_id": "apr_92e86aed8ae240639f4b78faa91d1207", "run_id": "flow", "call_id": "c1a62d44d56c/1.refund1.call", "tool": "refund", "arguments": {"order": "A", "amount": 10}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798197910.4806707, "caller": {"owner": "user:u1", "user_id": "u1", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "c1a62d44d56c/1.refund1"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "005af2667eec603726784ae97163e34f6ffebec31abc193bf3a0aeaa1337d67b", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','93ca0f54065e31f15c624fe0becb0594a7a02de0a0bacc5e075483f8b7d8c2e0',1);
INSERT INTO "aa_approvals" VALUES('apr_18dddc6f65e14cc896ee6f8a5dc1560c','','run_fffeb27fcc1f4b6f978299c045452172','5ff562f17c7f/1.refund1.call','','pending','waiting','{"request": {"approval_id": "apr_18dddc6f65e14cc896ee6f8a5dc1560c", "run_id": "run_fffeb27fcc1f4b6f978299c045452172", "call_id": "5ff562f17c7f/1.refund1.call", "tool": "refund", "arguments": {"order": "A", "amount": 10}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798197910.5028918, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "5ff562f17c7f/1.refund1"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "005af2667eec603726784ae97163e34f6ffebec31abc193bf3a0aeaa1337d67b", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','963fe0d5df1e04ef9469318ed0d609984128b1c2f71b1dfb41116497f37604f4',2);
INSERT INTO "aa_approvals" VALUES('apr_00e2cc0fc08e4f90ac405458f50aed7b','','loop','call_1','','pending','waiting','{"request": {"approval_id": "apr_00e2cc0fc08e4f90ac405458f50aed7b", "run_id": "loop", "call_id": "call_1", "tool": "refund", "arguments": {"order": "A", "amount": 10}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798197910.5335772, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 1}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "005af2667eec603726784ae97163e34f6ffebec31abc193bf3a0aeaa1337d67b", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {"run": {"marks": [], "counters": {"calls": 2}}}}','2328c95a7c47b4bbbfde1dcfb77188df5f7a1bf57a5d80738ab9d080a341c57e',3);
CREATE TABLE aa_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "aa_formats" VALUES('approvals',1);
INSERT INTO "aa_formats" VALUES('checkpoints',1);
CREATE TABLE aa_run_entries (
        run INTEGER NOT NULL, position INTEGER NOT NULL, entry TEXT NOT NULL,
        PRIMARY KEY (run, position)) WITHOUT ROWID;
INSERT INTO "aa_run_entries" VALUES(1,0,'{"format": 1, "caller": {"owner": "user:u1", "user_id": "u1", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "flow", "nonce": "c1a62d44d56c", "position": {"in": {"state": {"to": {"trail": []}}, "frontier": {"to": ["mail0"]}, "visits": {"to": {}}, "loops": {"to": {}}, "steps": {"to": 0}}}}');
INSERT INTO "aa_run_entries" VALUES(1,1,'{"call": "c1a62d44d56c/0.mail0.call", "tool": "mail", "fingerprint": "mail[(''to'', ''x'')]", "arguments": {"to": "x"}, "at": 1798197910.4473522}');
INSERT INTO "aa_run_entries" VALUES(1,2,'{"counts": {"marks": [], "counters": {"calls": 1}}}');
INSERT INTO "aa_run_entries" VALUES(1,3,'{"call": "c1a62d44d56c/0.mail0.call", "outcome": {"value": "sent"}}');
INSERT INTO "aa_run_entries" VALUES(1,4,'{"ends_step": true, "position": {"in": {"state": {"in": {"trail": {"to": ["sent"]}}}, "frontier": {"to": ["refund1"]}, "visits": {"in": {"mail0": {"to": 1}}}, "steps": {"to": 1}}}}');
INSERT INTO "aa_run_entries" VALUES(1,5,'{"waiting": [{"approval_id": "apr_92e86aed8ae240639f4b78faa91d1207", "run_id": "flow", "call_id": "c1a62d44d56c/1.refund1.call", "tool": "refund", "arguments": {"order": "A", "amount": 10}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798197910.4806707, "caller": {"owner": "user:u1", "user_id": "u1", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": "c1a62d44d56c/1.refund1"}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 2}}}}], "denied_at": null}');
INSERT INTO "aa_run_entries" VALUES(1,6,'{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO "aa_run_entries" VALUES(2,0,'{"format": 1, "caller": {"owner": "", "user_id": "", "thread_id": "", "principal_id": null, "scopes": [], "claims": null, "state": {}, "parent_call_id": ""}, "kind": "tool_loop", "messages": [{"role": "user", "content": "Help", "tool_calls": [], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO "aa_run_entries" VALUES(2,1,'{"messages": [{"role": "assistant", "content": "", "tool_calls": [{"name": "refund", "arguments": {"order": "A"}, "id": "call_1", "malformed": ""}, {"name": "mail", "arguments": {"to": "x"}, "id": "call_2", "malformed": ""}], "tool_call_id": "", "name": "", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
INSERT INTO "aa_run_entries" VALUES(2,2,'{"call": "call_2", "tool": "mail", "fingerprint": "mail[(''to'', ''x'')]", "arguments": {"to": "x"}, "at": 1798197910.5362813}');
INSERT INTO "aa_run_entries" VALUES(2,3,'{"counts": {"marks": [], "counters": {"calls": 2}}}');
INSERT INTO "aa_run_entries" VALUES(2,4,'{"call": "call_2", "outcome": {"value": "sent"}}');
INSERT INTO "aa_run_entries" VALUES(2,5,'{"messages": [{"role": "tool", "content": "sent", "tool_calls": [], "tool_call_id": "call_2", "name": "mail", "raw": null, "cache_breakpoint": false, "pinned": false, "parts": [], "error_kind": ""}]}');
CREATE TABLE aa_runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL, owner TEXT NOT NULL,
        name TEXT NOT NULL, status TEXT NOT NULL, waiting TEXT NOT NULL, length INTEGER NOT NULL,
        seal TEXT NOT NULL, epoch INTEGER NOT NULL, lease_until REAL NOT NULL,
        updated_at REAL NOT NULL, UNIQUE (run_id, owner));
INSERT INTO "aa_runs" VALUES(1,'flow','user:u1','chain','paused','["apr_92e86aed8ae240639f4b78faa91d1207"]',7,'bc8f357ef1a008dad2e933b2eb928211dde61219f1e2542476caf3d97f505e8a',1,0.0,1.79819791049491453172e+09);
INSERT INTO "aa_runs" VALUES(2,'loop','','tool_loop','paused','["apr_00e2cc0fc08e4f90ac405458f50aed7b"]',6,'a20e21d71349822740e6b37cb45c3ab9d7ed919d8926880e3dabe737e3791b77',1,0.0,1.79819791055037736895e+09);
CREATE INDEX aa_approvals_by_phase ON aa_approvals (phase);
CREATE INDEX aa_approvals_by_rejoin_key ON aa_approvals (run_id, owner, rejoin_key);
CREATE INDEX aa_runs_by_status ON aa_runs (status, name);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('aa_runs',2);
COMMIT;
