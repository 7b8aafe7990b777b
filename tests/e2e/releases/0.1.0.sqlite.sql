-- A dump of a ledger that 0.1.0 wrote, under the tests' master key. Never edit it.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO _sqlx_migrations VALUES(1,'ledger','2027-01-02 10:06:00',1,X'0be1369ae7ce487f3483826445a8eed010eff486e48a10e317ae9df97168087a362fc1ef6bd8b98f987389ca0634d5fd',868044);
INSERT INTO _sqlx_migrations VALUES(2,'projections','2027-01-02 10:06:00',1,X'68d9efb8634885c5902d5435f34ee46984dbcdd8b6d57245a547ca20cf8d21ff8c38b0c17c2d0b1ecea5e485d204a02a',1098117);
INSERT INTO _sqlx_migrations VALUES(3,'console','2027-01-02 10:06:00',1,X'b945438c86cccf5c8ef1b429b1e2a1da81b0d90990d4460cda5bc61b6d11f3e4357896e9454d3eb4ab4247b216ade7d9',546424);
INSERT INTO _sqlx_migrations VALUES(4,'links','2027-01-02 10:06:00',1,X'c37381b17854c554d0a047a0ddb6d63e8e48e54e3b842a08c77d9f6e70be7f63b6103658367ac1ae5a75e5a99f5acebb',560105);
CREATE TABLE head (
    single    INTEGER PRIMARY KEY CHECK (single = 1),
    position  INTEGER NOT NULL,
    event_id  BLOB NOT NULL,
    -- Set in the copies that `token-ledger backup` makes.
    is_backup INTEGER NOT NULL
) STRICT;
INSERT INTO head VALUES(1,15,X'01a2d5dd114972f5882371f4b606b6b0',0);
CREATE TABLE events (
    position            INTEGER PRIMARY KEY,
    id                  BLOB NOT NULL,
    stream              BLOB NOT NULL,
    version             INTEGER NOT NULL,
    at_ms               INTEGER NOT NULL,
    schema              INTEGER NOT NULL,
    anchor              INTEGER NOT NULL,
    anchor_tag          INTEGER NOT NULL,
    generation          INTEGER,
    status              TEXT,
    prior_status        TEXT,
    tenant              TEXT NOT NULL,
    type                TEXT NOT NULL,
    body                TEXT NOT NULL,
    access_fingerprint  BLOB,
    refresh_fingerprint BLOB,
    mac                 BLOB NOT NULL,
    UNIQUE (stream, version)
) STRICT;
INSERT INTO events VALUES(1,X'01a2d5dd095f77e8be09881b36399503',X'01a2d5dd095f77e8be09881afd021c44',1,1798884362591,1,0,0,1,'active',NULL,'default','Connected','{"type":"Connected","provider":"sandbox","owner":"growth","client":"4_c_2qtI7IOjkVIS6RdHQA","tokens":{"access":"TOoMbU1M9yS3II6G5draiQ","refresh":"NiYbKz9gAcnHCsQG3MkbIA","issued_at":"2027-01-02T10:06:02.591Z","expires_at":"2055-07-11T02:06:02.591Z"},"authorized_at":"2027-01-02T10:06:02.591Z","standby":false,"by":"admin"}',X'4cea0c6d4d4cf724b7208e86e5dada89',X'36261b2b3f6001c9c70ac406dcc91b20',X'1782726bf8573fe7db0778a13ef450d2');
INSERT INTO events VALUES(2,X'01a2d5dd0962726ebd96d684e7d7441a',X'01a2d5dd0962726ebd96d683b2eed764',1,1798884362594,1,1,-4753118281257609981,1,'active',NULL,'default','Connected','{"type":"Connected","provider":"sandbox","owner":null,"client":"4_c_2qtI7IOjkVIS6RdHQA","tokens":{"access":"LYSehI5FQBZUhNNIn2-i4w","refresh":"DRjNfL6MQCK2cS6qPv2img","issued_at":"2027-01-02T10:06:02.594Z","expires_at":"2055-07-11T02:06:02.594Z"},"authorized_at":"2027-01-02T10:06:02.594Z","standby":false,"by":"admin"}',X'2d849e848e4540165484d3489f6fa2e3',X'0d18cd7cbe8c4022b6712eaa3efda29a',X'3cf7884b13a2a36c7f84e54dbdb096b4');
INSERT INTO events VALUES(3,X'01a2d5dd0965740d820fc09b985840c6',X'01a2d5dd0965740d820fc09a80db8adb',1,1798884362597,1,2,-4785401687720901606,1,'active',NULL,'default','Connected','{"type":"Connected","provider":"sandbox","owner":null,"client":"4_c_2qtI7IOjkVIS6RdHQA","tokens":{"access":"V1833HBTMQ1fopn7l3J4Tg","refresh":"LIanGu6vSjyvS1UiZOPnKw","issued_at":"2027-01-02T10:06:02.597Z","expires_at":"2055-07-11T02:06:02.597Z"},"authorized_at":"2027-01-02T10:06:02.597Z","standby":false,"by":"admin"}',X'575f37dc7053310d5fa299fb9772784e',X'2c86a71aeeaf4a3caf4b552264e3e72b',X'd24d29919dedfb791fc1a54ff4345f55');
INSERT INTO events VALUES(4,X'01a2d5dd09667041873feb55775d859b',X'01a2d5dd09667041873feb5463b6c487',1,1798884362598,1,3,-9074822949619875642,1,'active',NULL,'default','Connected','{"type":"Connected","provider":"sandbox","owner":null,"client":"4_c_2qtI7IOjkVIS6RdHQA","tokens":{"access":"KPaVKtJmsVagowscBFhOOQ","refresh":"HqrGIJhK5sv3GINV_BuV5w","issued_at":"2027-01-02T10:06:02.598Z","expires_at":"2055-07-11T02:06:02.598Z"},"authorized_at":"2027-01-02T10:06:02.598Z","standby":false,"by":"admin"}',X'28f6952ad266b156a0a30b1c04584e39',X'1eaac620984ae6cbf7188355fc1b95e7',X'd2e400d5634e85de5b75146ced834f1e');
INSERT INTO events VALUES(5,X'01a2d5dd0967728081bf7d22a70cdc9f',X'01a2d5dd0967728081bf7d21b4f00477',1,1798884362599,1,4,-8700977202749143653,1,'standby',NULL,'default','Connected','{"type":"Connected","provider":"sandbox","owner":null,"client":"4_c_2qtI7IOjkVIS6RdHQA","tokens":{"access":"ceHvKsrdoguzDTrgdfaOGA","refresh":"KQKt3nl8cHIAZ7AL6grfhQ","issued_at":"2027-01-02T10:06:02.599Z","expires_at":"2055-07-11T02:06:02.599Z"},"authorized_at":"2027-01-02T10:06:02.599Z","standby":true,"by":"admin"}',X'71e1ef2acadda20bb30d3ae075f68e18',X'2902adde797c70720067b00bea0adf85',X'0ce6062b0ff5302721f7909322c6178a');
INSERT INTO events VALUES(6,X'01a2d5dd096974468b2bb9ea76f5a722',X'01a2d5dd095f77e8be09881afd021c44',2,1798884362601,1,5,-9097415134480114529,1,'active',NULL,'default','Requested','{"type":"Requested","by":"admin","why":"forced"}',NULL,NULL,X'b0c9c722047299fe94fcfa739e2f6497');
INSERT INTO events VALUES(7,X'01a2d5dd096974468b2bb9eb37691995',X'01a2d5dd095f77e8be09881afd021c44',3,1798884362601,1,5,-9097415134480114529,1,'refreshing','active','default','Sent','{"type":"Sent","node":"node_01a2d5dd019a746eb26e35329cdfff32","token":"NiYbKz9gAcnHCsQG3MkbIA","deadline":"2027-01-02T10:06:32.601Z","listen_until":"2027-01-02T10:08:32.601Z"}',NULL,NULL,X'a72d250283a274cfb20c9ad5cf5e5ce9');
INSERT INTO events VALUES(8,X'01a2d5dd096b734a91969d27efb654af',X'01a2d5dd095f77e8be09881afd021c44',4,1798884362603,1,7,-8418430658540922475,2,'active','refreshing','default','Succeeded','{"type":"Succeeded","attempt":3,"tokens":{"access":"I6gDF76gCKcMWYdFfFTrhg","refresh":"hcunoP3A6HJgSdHrzB9XzQ","issued_at":"2027-01-02T10:06:02.601Z","expires_at":"2036-12-30T10:06:02.601Z","scopes":["read","write"]}}',X'23a80317bea008a70c5987457c54eb86',X'85cba7a0fdc0e8726049d1ebcc1f57cd',X'916537706ef2bd7e67b6fa4dcd3b366c');
INSERT INTO events VALUES(9,X'01a2d5dd096d75408a644ab034891a23',X'01a2d5dd0962726ebd96d683b2eed764',2,1798884362605,1,8,-7955998896852413265,1,'active',NULL,'default','Requested','{"type":"Requested","by":"admin","why":"forced"}',NULL,NULL,X'5b8fb30b7a6a24d713f5af8f186bfff1');
INSERT INTO events VALUES(10,X'01a2d5dd096d75408a644ab18625df0f',X'01a2d5dd0962726ebd96d683b2eed764',3,1798884362605,1,8,-7955998896852413265,1,'refreshing','active','default','Sent','{"type":"Sent","node":"node_01a2d5dd019a746eb26e35329cdfff32","token":"DRjNfL6MQCK2cS6qPv2img","deadline":"2027-01-02T10:06:32.605Z","listen_until":"2027-01-02T10:08:32.605Z"}',NULL,NULL,X'84373afd0daff0355bf11eb386b95a76');
INSERT INTO events VALUES(11,X'01a2d5dd096e71e89274999885d97376',X'01a2d5dd0962726ebd96d683b2eed764',4,1798884362606,1,10,-8474566472484135153,1,'uncertain','refreshing','default','Uncertain','{"type":"Uncertain","attempt":3,"cause":"connection_lost","retry_at":"2027-01-02T10:06:02.868Z"}',NULL,NULL,X'4183488aef71cdc80dea865198ecb23d');
INSERT INTO events VALUES(12,X'01a2d5dd0970770b88d9ee26e21505d5',X'01a2d5dd0965740d820fc09a80db8adb',2,1798884362608,1,11,-7893515366513937546,1,'revoked','active','default','Revoked','{"type":"Revoked","reason":"logout","attempt":null,"by":"admin","provider_revocation":"unsupported"}',NULL,NULL,X'302ca4ea1d81609997bb054c1960d022');
INSERT INTO events VALUES(13,X'01a2d5dd097371b6a4bfa6787c96b142',X'01a2d5dd09667041873feb5463b6c487',2,1798884362611,1,12,-8585569363835943467,1,'revoked','active','default','Erased','{"type":"Erased","by":"admin"}',NULL,NULL,X'8693e50ab9497ec86c460a34ebd095d0');
INSERT INTO events VALUES(14,X'01a2d5dd09757082adbd1b0e70d1270c',X'01a2d5dd09757082adbd1b0d3b2d7307',1,1798884362613,1,13,-6575353894521097918,NULL,NULL,NULL,'default','KeyCreated','{"type":"KeyCreated","role":"service","fingerprint":"qtFqC2PiQsUIB4B0K2glAw","by":"admin"}',NULL,NULL,X'6107dc5aff292b54888fc7de7c5b63f3');
INSERT INTO events VALUES(15,X'01a2d5dd114972f5882371f4b606b6b0',X'00000000000000000000000000000002',1,1798884364617,1,14,-5927551785713457396,NULL,NULL,NULL,'default','Checkpointed','{"type":"Checkpointed","through":14,"digest":"gFDTMvXBK121NJ0LrPy9Kaf9H4LTNEgIN0bKcmhwfkU=","signature":"7zbAOdmajl7v/BjU1wSqJAFfEIdYhgxvtOygV7DzCdZqpegcpoNs9OvxZbnbVcr+Rg9daH/XU3+uCD9f2cssDQ=="}',NULL,NULL,X'9d2afefec38f80ec66814abeff22f579');
CREATE TABLE streams (
    id        BLOB PRIMARY KEY NOT NULL,
    version   INTEGER NOT NULL,
    -- The MAC before the last append, which is how a multi-row upsert states what each row expects.
    prior_mac BLOB NOT NULL,
    due_ms    INTEGER,
    kind      TEXT NOT NULL,
    tenant    TEXT NOT NULL,
    name      TEXT,
    mac       BLOB NOT NULL,
    snapshot  TEXT NOT NULL,
    sealed    BLOB NOT NULL,
    put_off_ms INTEGER
) STRICT;
INSERT INTO streams VALUES(X'01a2d5dd095f77e8be09881afd021c44',4,X'a72d250283a274cfb20c9ad5cf5e5ce9',NULL,'connection','default','mail',X'916537706ef2bd7e67b6fa4dcd3b366c','{"provider":"sandbox","owner":"growth","generation":2,"authorization":{"generation":1,"at":"2027-01-02T10:06:02.591Z","origin":"NiYbKz9gAcnHCsQG3MkbIA","client":"4_c_2qtI7IOjkVIS6RdHQA"},"tokens":{"access":"I6gDF76gCKcMWYdFfFTrhg","refresh":"hcunoP3A6HJgSdHrzB9XzQ","issued_at":"2027-01-02T10:06:02.601Z","expires_at":"2036-12-30T10:06:02.601Z","scopes":["read","write"]},"last_success_at":"2027-01-02T10:06:02.603Z","recipients":["admin"]}',X'0000000474388948637b20422ca7a05a3aa358b36c4fb518d0061bedc63253ad7c9477b54f96f556bc87f1be2d1332232ea669ad7c12cc7a61083580b8af2d7bd030498d8a88aaa789f1c32cdd288c14da22d94e92517c0a1820487d20c796c94b3afa52cb0596699612c63be56de92662bce3314876dcdc3edc01c6c94231b4ea62b91714aae02e8dfd71949a0b7d01',NULL);
INSERT INTO streams VALUES(X'01a2d5dd0962726ebd96d683b2eed764',4,X'84373afd0daff0355bf11eb386b95a76',NULL,'connection','default','held',X'4183488aef71cdc80dea865198ecb23d','{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:02.594Z","origin":"DRjNfL6MQCK2cS6qPv2img","client":"4_c_2qtI7IOjkVIS6RdHQA"},"tokens":{"access":"LYSehI5FQBZUhNNIn2-i4w","refresh":"DRjNfL6MQCK2cS6qPv2img","issued_at":"2027-01-02T10:06:02.594Z","expires_at":"2055-07-11T02:06:02.594Z"},"recipients":["admin"],"doubt":{"since":"2027-01-02T10:06:02.605Z","quiet_at":"2027-01-02T10:08:32.605Z","sends":1,"latest":3,"rejected":false,"permit":null,"inactive":false,"resent_after_expiry":false},"backoff":{"failures":1,"until":"2027-01-02T10:06:02.868Z","cause":"connection_lost"}}',X'0000000454dcdfa10af1119e504fabcea94d2bb5e54017f9c300efc2a201cefede55d4d94ded87c9c0b9bde22d5567b6fd38ef7313db188f17c43a71067a893e126a0dd81beb83c43c48a7fa33c5d3e2ce2f51bdd0023ba9a025e6afcf5fe5633b376982472cae3a9a8c05a4d1e33a4dbda2a65b94ef8752c1bbb8fc67f17a51f9bf5c69d5e3a0d3bd867c003289f82a',NULL);
INSERT INTO streams VALUES(X'01a2d5dd0965740d820fc09a80db8adb',2,X'd24d29919dedfb791fc1a54ff4345f55',NULL,'connection','default','ended',X'302ca4ea1d81609997bb054c1960d022','{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:02.597Z","origin":"LIanGu6vSjyvS1UiZOPnKw","client":"4_c_2qtI7IOjkVIS6RdHQA"},"tokens":{"access":"V1833HBTMQ1fopn7l3J4Tg","refresh":"LIanGu6vSjyvS1UiZOPnKw","issued_at":"2027-01-02T10:06:02.597Z","expires_at":"2055-07-11T02:06:02.597Z"},"recipients":["admin"],"revoked":"logout","revocation":{"pending":[],"tries":0,"next_at":"2027-01-02T10:06:02.608Z","outcome":"unsupported"}}',X'00000004147d32cfee17b3b9af07b9e724f87e61e440e3e3d9e6923a0ab395c6aa178ed12807516a6875da9ceebf55b847b90e09853d6ca8d327',NULL);
INSERT INTO streams VALUES(X'01a2d5dd09667041873feb5463b6c487',2,X'd2e400d5634e85de5b75146ced834f1e',NULL,'connection','default',NULL,X'8693e50ab9497ec86c460a34ebd095d0','{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:02.598Z","origin":"HqrGIJhK5sv3GINV_BuV5w","client":"4_c_2qtI7IOjkVIS6RdHQA"},"tokens":{"access":"KPaVKtJmsVagowscBFhOOQ","refresh":"HqrGIJhK5sv3GINV_BuV5w","issued_at":"2027-01-02T10:06:02.598Z","expires_at":"2055-07-11T02:06:02.598Z"},"recipients":["admin"],"revoked":"deleted","erased":true}',X'000000045603bb776fe7d108e8db895c22424b2374014ca7232ac0c5adf9e3a9f187143aabf599bbf3c3b9cc99e230835a3def066ca1afe262a9',NULL);
INSERT INTO streams VALUES(X'01a2d5dd0967728081bf7d21b4f00477',1,X'00000000000000000000000000000000',NULL,'connection','default','waiting',X'0ce6062b0ff5302721f7909322c6178a','{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:02.599Z","origin":"KQKt3nl8cHIAZ7AL6grfhQ","began_on_standby":true,"client":"4_c_2qtI7IOjkVIS6RdHQA"},"tokens":{"access":"ceHvKsrdoguzDTrgdfaOGA","refresh":"KQKt3nl8cHIAZ7AL6grfhQ","issued_at":"2027-01-02T10:06:02.599Z","expires_at":"2055-07-11T02:06:02.599Z"},"recipients":["admin"],"standby":true}',X'000000043c412ce7095bdc232bb680174962e86c08de90b689aa76e6cb1d8bf1f0d55ce97bfa3d0fe2115c87f1ad9be73e5bb1b0212cb1c9fbab81815034a226f9cc500883b6a26a2ddb72a6dbdf9f05b1900dddb98d38811fc3b8d6a4e2ba8035e33c331a2347c16e313a03935e99c1351ace6a978b7137f7a5586b7a8fea367508b2111bdab998b918c94f10cb327939f8d1cb88a3',NULL);
INSERT INTO streams VALUES(X'01a2d5dd09757082adbd1b0d3b2d7307',1,X'00000000000000000000000000000000',NULL,'key','default',NULL,X'6107dc5aff292b54888fc7de7c5b63f3','{"role":"service","fingerprint":"qtFqC2PiQsUIB4B0K2glAw","created_at":"2027-01-02T10:06:02.613Z","expires_at":null}',X'000000044f518b4dc0ff9de681c35cdf6b6bb07a936945ef55c00a9ba64fb3065575cffdcdb1e1163969db38162edb374c5fea716866878ef4ad8535e609296f7c2a15a4ad43e6b8e2ba6e',NULL);
INSERT INTO streams VALUES(X'00000000000000000000000000000002',1,X'00000000000000000000000000000000',NULL,'checkpoints','default',NULL,X'9d2afefec38f80ec66814abeff22f579','{"through":14,"digest":"gFDTMvXBK121NJ0LrPy9Kaf9H4LTNEgIN0bKcmhwfkU=","at":"2027-01-02T10:06:04.617Z"}',X'000000048a68f2c75e637141a0a42394711fb0e005d00434e605dfc1bd5f180694b82654d5e7399411c886fa509bff894fa8ebb519ac66cce5d4',NULL);
CREATE TABLE schedule (basis TEXT NOT NULL) STRICT;
INSERT INTO schedule VALUES('{"sandbox":{"reuse":"revokes","grace":null,"grace_resends":1,"on_hold":"wait","timeout":{"secs":30,"nanos":0},"late_answer_wait":{"secs":120,"nanos":0},"default_lifetime":{"secs":3600,"nanos":0},"keep_alive":null,"max_lifetime":null,"can_introspect":false,"can_revoke":false}}');
CREATE TABLE keyring (
    id      INTEGER PRIMARY KEY,
    purpose TEXT NOT NULL,
    wrapped BLOB NOT NULL
) STRICT;
INSERT INTO keyring VALUES(1,'fingerprints',X'28f3e33150c71522d8c54651ec57edebc96ff1c42f5fed0e6ca417d404efddb34dfe00beffd152725d15d3e553f6f44054bb7ec6bb86730bed27e42b');
INSERT INTO keyring VALUES(2,'chain',X'01eceb3147c7ab3849e0df6ec5347a1418d32c45e3a95937e9359f53de66c2985b9801bc98ec6ac6e344ef05ed4321e4c91a5bc59a583d1a3bf805c7');
INSERT INTO keyring VALUES(3,'signing',X'353759bb4912ebd7fea41e02589f42a608214619341730036b4eaa382df791952da220f618279f8a1ea0bb9843a978fe3a86a1411649a26a2281093a');
INSERT INTO keyring VALUES(4,'sealing',X'1eedc8ac0f51daf480fd866f679aede7d6b040aebc2590eff7df742e71df3e8ddf145e125422aad6ee780665b4efe944d4c57397c3a2ed02f846096a');
CREATE TABLE checkpoints (
    name           TEXT PRIMARY KEY,
    edition        INTEGER NOT NULL DEFAULT 0,
    position       INTEGER NOT NULL DEFAULT 0,
    sequence       INTEGER NOT NULL DEFAULT 0,
    repeat_through INTEGER NOT NULL DEFAULT 0,
    holder         BLOB,
    held_until_ms  INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO checkpoints VALUES('view',0,14,0,0,X'01a2d5dd019a746eb26e35329cdfff32',0);
INSERT INTO checkpoints VALUES('incidents',0,14,0,0,X'01a2d5dd019a746eb26e35329cdfff32',0);
INSERT INTO checkpoints VALUES('outcomes',0,14,0,0,X'01a2d5dd019a746eb26e35329cdfff32',0);
INSERT INTO checkpoints VALUES('webhooks',0,14,0,0,X'01a2d5dd019a746eb26e35329cdfff32',0);
CREATE TABLE token_view (
    edition         INTEGER NOT NULL,
    id              BLOB NOT NULL,
    generation      INTEGER NOT NULL,
    version         INTEGER NOT NULL,
    position        INTEGER NOT NULL,
    expires_ms      INTEGER,
    last_success_ms INTEGER,
    tenant          TEXT NOT NULL,
    status          TEXT NOT NULL,
    provider        TEXT,
    owner           TEXT,
    scopes          TEXT,
    PRIMARY KEY (edition, tenant, id)
) STRICT;
INSERT INTO token_view VALUES(0,X'01a2d5dd095f77e8be09881afd021c44',2,4,8,2114244362601,1798884362603,'default','active','sandbox','growth','["read","write"]');
INSERT INTO token_view VALUES(0,X'01a2d5dd0962726ebd96d683b2eed764',1,4,11,2698884362594,NULL,'default','uncertain','sandbox',NULL,'[]');
INSERT INTO token_view VALUES(0,X'01a2d5dd0965740d820fc09a80db8adb',1,2,12,2698884362597,NULL,'default','revoked','sandbox',NULL,'[]');
INSERT INTO token_view VALUES(0,X'01a2d5dd09667041873feb5463b6c487',1,2,13,2698884362598,NULL,'default','erased','sandbox',NULL,'[]');
INSERT INTO token_view VALUES(0,X'01a2d5dd0967728081bf7d21b4f00477',1,1,5,2698884362599,NULL,'default','standby','sandbox',NULL,'[]');
CREATE TABLE incidents (
    edition    INTEGER NOT NULL,
    id         BLOB NOT NULL,
    position   INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    connection BLOB,
    tenant     TEXT NOT NULL,
    kind       TEXT NOT NULL,
    severity   TEXT NOT NULL,
    status     TEXT NOT NULL,
    provider   TEXT,
    owner      TEXT,
    body       TEXT NOT NULL,
    PRIMARY KEY (edition, id)
) STRICT;
INSERT INTO incidents VALUES(0,X'01a2d5dd096e71e89274999885d97376',11,1798884362606,X'01a2d5dd0962726ebd96d683b2eed764','default','outcome_uncertain','high','open','sandbox',NULL,'{"id":"inc_01a2d5dd096e71e89274999885d97376","tenant":"default","kind":"outcome_uncertain","severity":"high","status":"open","connection_id":"conn_01a2d5dd0962726ebd96d683b2eed764","provider":"sandbox","owner":null,"opened_at":"2027-01-02T10:06:02.606Z","updated_at":"2027-01-02T10:06:02.606Z","acknowledged":null,"resolved":null,"occurrences":1,"evidence":{"finding":"reply_lost","position":11,"version":4,"generation":1,"attempt":3,"cause":"connection_lost"},"next_step":"This resolves itself if the provider''s contract allows a recovery. If it stays open, have the user authorize again, or allow one resend with `token-ledger connections resolve`."}');
CREATE TABLE incident_changes (
    edition  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    incident BLOB NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (edition, position, incident)
) STRICT;
INSERT INTO incident_changes VALUES(0,11,X'01a2d5dd096e71e89274999885d97376','{"id":"inc_01a2d5dd096e71e89274999885d97376","tenant":"default","kind":"outcome_uncertain","severity":"high","status":"open","connection_id":"conn_01a2d5dd0962726ebd96d683b2eed764","provider":"sandbox","owner":null,"opened_at":"2027-01-02T10:06:02.606Z","updated_at":"2027-01-02T10:06:02.606Z","acknowledged":null,"resolved":null,"occurrences":1,"evidence":{"finding":"reply_lost","position":11,"version":4,"generation":1,"attempt":3,"cause":"connection_lost"},"next_step":"This resolves itself if the provider''s contract allows a recovery. If it stays open, have the user authorize again, or allow one resend with `token-ledger connections resolve`."}');
CREATE TABLE provider_health (
    edition  INTEGER NOT NULL,
    tenant   TEXT NOT NULL,
    provider TEXT NOT NULL,
    is_down  INTEGER NOT NULL,
    PRIMARY KEY (edition, tenant, provider)
) STRICT;
CREATE TABLE alerts (
    id        TEXT PRIMARY KEY NOT NULL,
    position  INTEGER NOT NULL,
    incident  BLOB NOT NULL,
    queued_ms INTEGER NOT NULL,
    due_ms    INTEGER NOT NULL,
    tries     INTEGER NOT NULL DEFAULT 0,
    recipient TEXT NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE TABLE refresh_outcomes (
    edition   INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    period    TEXT NOT NULL,
    provider  TEXT NOT NULL,
    slot      INTEGER NOT NULL,
    start_ms  INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    failed    INTEGER NOT NULL,
    uncertain INTEGER NOT NULL,
    revoked   INTEGER NOT NULL,
    PRIMARY KEY (edition, tenant, period, provider, slot)
) STRICT, WITHOUT ROWID;
INSERT INTO refresh_outcomes VALUES(0,'default','day','sandbox',20,1798884000000,1,0,1,0);
INSERT INTO refresh_outcomes VALUES(0,'default','hour','sandbox',6,1798884360000,1,0,1,0);
INSERT INTO refresh_outcomes VALUES(0,'default','month','sandbox',0,1798848000000,1,0,1,0);
CREATE TABLE console_sessions (
    fingerprint BLOB PRIMARY KEY,
    actor       TEXT NOT NULL,
    expires_ms  INTEGER NOT NULL
) STRICT;
CREATE TABLE links (
    -- A keyed hash of the secret in the link's URL.
    id            BLOB PRIMARY KEY,
    tenant        TEXT NOT NULL,
    -- A keyed hash of the tenant and the connection's name, by which its links are ended.
    name_hash     BLOB NOT NULL,
    keep_until_ms INTEGER NOT NULL,
    -- The connection's name, the seed of the PKCE verifier, and all else that was asked for.
    sealed        BLOB NOT NULL,
    -- The `state` of the one browser whose code is exchanged. Set once.
    used_by       TEXT,
    -- With no outcome by then, the node that was exchanging the code has died.
    settle_by_ms  INTEGER,
    connection    TEXT,
    failure       TEXT,
    CHECK (connection IS NULL OR (used_by IS NOT NULL AND failure IS NULL))
) STRICT;
CREATE INDEX events_by_access_token ON events (access_fingerprint) WHERE access_fingerprint IS NOT NULL;
CREATE INDEX events_by_refresh_token ON events (refresh_fingerprint) WHERE refresh_fingerprint IS NOT NULL;
CREATE TRIGGER events_are_never_updated BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_are_never_deleted BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE UNIQUE INDEX streams_by_name ON streams (tenant, name) WHERE name IS NOT NULL;
CREATE INDEX streams_by_due_time ON streams (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX streams_put_off ON streams (put_off_ms) WHERE put_off_ms IS NOT NULL;
CREATE INDEX streams_other_than_connections ON streams (kind, id) WHERE kind <> 'connection';
CREATE INDEX token_view_by_provider ON token_view (edition, tenant, provider, id);
CREATE INDEX token_view_by_owner ON token_view (edition, tenant, owner, id) WHERE owner IS NOT NULL;
CREATE INDEX token_view_by_status ON token_view (edition, tenant, status, id) WHERE status <> 'active';
CREATE INDEX token_view_held ON token_view (edition, provider) WHERE status = 'uncertain';
CREATE INDEX incidents_by_age ON incidents (edition, tenant, position);
CREATE INDEX incidents_by_status ON incidents (edition, tenant, status, position);
CREATE INDEX incidents_by_connection ON incidents (edition, connection, tenant, position);
CREATE INDEX incidents_by_kind ON incidents (edition, tenant, kind, position);
CREATE INDEX incidents_by_owner ON incidents (edition, tenant, owner, position);
CREATE INDEX incidents_by_provider ON incidents (edition, tenant, provider, position);
CREATE INDEX incidents_by_activity ON incidents (edition, tenant, kind, provider, updated_ms);
CREATE INDEX incidents_unresolved ON incidents (edition, kind, severity, status) WHERE status <> 'resolved';
CREATE INDEX alerts_by_due_time ON alerts (recipient, due_ms, position);
CREATE INDEX alerts_by_incident ON alerts (incident, position);
CREATE INDEX console_sessions_by_actor ON console_sessions (actor, expires_ms);
CREATE INDEX links_by_age ON links (keep_until_ms);
CREATE INDEX links_by_name ON links (name_hash);
COMMIT;
