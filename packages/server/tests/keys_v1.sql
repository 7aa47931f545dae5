BEGIN TRANSACTION;
CREATE TABLE aa_approvals (
        approval_id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, run_id TEXT NOT NULL,
        call_id TEXT NOT NULL, rejoin_key TEXT NOT NULL, status TEXT NOT NULL, phase TEXT NOT NULL,
        record TEXT NOT NULL, checksum TEXT NOT NULL, position INTEGER PRIMARY KEY,
        UNIQUE (run_id, owner, call_id));
INSERT INTO "aa_approvals" VALUES('apr_1856444b6d134d719965520e782838c0','principal:ann/','run_f3cb141c9f32e7ddaa1663c785146090.4bd16975398a','call_63c8c5cfc12a5483ee940eeaaca5f614','','pending','waiting','{"request": {"approval_id": "apr_1856444b6d134d719965520e782838c0", "run_id": "run_f3cb141c9f32e7ddaa1663c785146090.4bd16975398a", "call_id": "call_63c8c5cfc12a5483ee940eeaaca5f614", "tool": "pay", "arguments": {"amount": 5, "to": "shop", "api_key": ""}, "kind": "tool", "hint": "", "metadata": {}, "created_at": 1798598659.6672394, "expires_at": null, "caller": {"owner": "principal:ann/", "user_id": "", "thread_id": "", "principal_id": "ann", "scopes": [], "claims": {}, "state": {"via": "http"}, "parent_call_id": ""}, "rejoin_key": "", "resume_data": {"screened": true, "run": {"marks": [], "counters": {"calls": 1}}}}, "status": "pending", "decision": null, "consumed": false, "args_digest": "f523647afad5c0603fd4c7bc83aeec90496d41aba9335129c256424926a6eeeb", "starts": 0, "started_at": 0.0, "outcome": null, "notes": {}}','470b73165a409fd802c34261f6a1501429001581ca8f9d139d012d3daa9c4c16',1);
CREATE TABLE aa_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "aa_formats" VALUES('approvals',1);
INSERT INTO "aa_formats" VALUES('slots',1);
CREATE TABLE aa_slots (
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "aa_slots" VALUES('run:674bd59ca9a7db13be09029e6fe506a33eaa9e86ff6bd4d577a7d04e26b90e48','{"format": 1, "fingerprint": "9709202e090a03088c3ba9a1655fbbf46bfcf286653b4e0621991dd584d7001e", "response": [204, null, "application/json", {}]}',4.79859865963676834096e+09);
INSERT INTO "aa_slots" VALUES('call:a003cf3d8fc6d4c07044fd4de2526dd08fb6b104a2744434f0229487799a4ed6','{"format": 1, "fingerprint": "2e40dcf36b32fb677553549d8ae2f154617093e2c7e38581962cac496fe2a0c0", "response": [200, {"status": "ok", "tool": "add", "run_id": "mine", "call_id": "call_4552db07b16e6207256fa027c99e293a", "cached": false, "result": 2}, "application/json", {}]}',4.79859865965375232679e+09);
INSERT INTO "aa_slots" VALUES('call:b25aae6e1c7644e64f7bc42945e7b998c226c70671d331ab62644a2b2eec3cb0','{"format": 1, "fingerprint": "b21100100fd06c729f6270a6864559a73106738a825bfbb0fadbaf6272b0df2b", "response": [202, {"status": "pending", "tool": "pay", "run_id": "run_f3cb141c9f32e7ddaa1663c785146090.4bd16975398a", "call_id": "call_63c8c5cfc12a5483ee940eeaaca5f614", "approval_id": "apr_1856444b6d134d719965520e782838c0"}, "application/json", {}]}',4.79859865967100906363e+09);
INSERT INTO "aa_slots" VALUES('call:973f7ee2786fec4c69cf296de7b665b7eaa83d47b6e7f479a9ff285e5c7bc054','{"format": 1, "fingerprint": "33936391daed044dfc8bdf9df2e27f5fbe30597b475b21db47e3dedceedcbad6", "lease": "e79a8ee2db414335b03d1896b0272312"}',4.79859865967660141009e+09);
CREATE INDEX aa_approvals_by_phase ON aa_approvals (phase);
CREATE INDEX aa_approvals_by_rejoin_key ON aa_approvals (run_id, owner, rejoin_key);
CREATE INDEX aa_slots_by_expiry ON aa_slots (expires_at);
COMMIT;
