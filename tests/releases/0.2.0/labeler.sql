BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE captions (
	digest TEXT NOT NULL, 
	captioner TEXT NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_captions PRIMARY KEY (digest, captioner)
);
CREATE TABLE contexts (
	post_id TEXT NOT NULL, 
	generator TEXT NOT NULL, 
	template TEXT NOT NULL, 
	text TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_contexts PRIMARY KEY (post_id, generator, template), 
	CONSTRAINT fk_contexts_post_id FOREIGN KEY(post_id) REFERENCES posts (id)
);
CREATE TABLE current_labels (
	post_id TEXT NOT NULL, 
	revision_id INTEGER NOT NULL, 
	combination TEXT, 
	CONSTRAINT pk_current_labels PRIMARY KEY (post_id), 
	CONSTRAINT fk_current_labels_post_id FOREIGN KEY(post_id) REFERENCES posts (id), 
	CONSTRAINT fk_current_labels_revision_id FOREIGN KEY(revision_id) REFERENCES label_revisions (id)
);
INSERT INTO "current_labels" VALUES('labelled-0',1,'POS');
INSERT INTO "current_labels" VALUES('labelled-1',2,'POS');
INSERT INTO "current_labels" VALUES('labelled-2',3,'POS');
INSERT INTO "current_labels" VALUES('labelled-3',4,'POS');
INSERT INTO "current_labels" VALUES('labelled-4',5,'POS');
INSERT INTO "current_labels" VALUES('labelled-5',6,'POS');
INSERT INTO "current_labels" VALUES('labelled-6',7,'NEG');
INSERT INTO "current_labels" VALUES('labelled-7',8,'NEG');
INSERT INTO "current_labels" VALUES('labelled-8',9,'NEG');
INSERT INTO "current_labels" VALUES('labelled-9',10,'NEG');
INSERT INTO "current_labels" VALUES('labelled-10',11,'NEG');
INSERT INTO "current_labels" VALUES('labelled-11',12,'NEG');
INSERT INTO "current_labels" VALUES('labelled-12',13,'NEU');
INSERT INTO "current_labels" VALUES('labelled-13',14,'NEU');
INSERT INTO "current_labels" VALUES('labelled-14',15,'NEU');
INSERT INTO "current_labels" VALUES('labelled-15',16,'NEU');
INSERT INTO "current_labels" VALUES('labelled-16',17,'NEU');
INSERT INTO "current_labels" VALUES('labelled-17',18,'NEU');
INSERT INTO "current_labels" VALUES('labelled-18',19,'NEG+POS');
INSERT INTO "current_labels" VALUES('labelled-19',20,'NEG+POS');
INSERT INTO "current_labels" VALUES('labelled-20',21,'NEG+POS');
INSERT INTO "current_labels" VALUES('labelled-21',22,'NEG+POS');
INSERT INTO "current_labels" VALUES('labelled-22',23,'NEG+POS');
INSERT INTO "current_labels" VALUES('labelled-23',24,'NEG+POS');
INSERT INTO "current_labels" VALUES('labelled-24',25,'NONE');
INSERT INTO "current_labels" VALUES('labelled-25',26,'NONE');
INSERT INTO "current_labels" VALUES('labelled-26',27,'NONE');
INSERT INTO "current_labels" VALUES('labelled-27',28,'NONE');
INSERT INTO "current_labels" VALUES('e7b6c0c50e3ee93e',29,'POS');
INSERT INTO "current_labels" VALUES('440452d76910634e',30,'POS');
CREATE TABLE features (
	digest TEXT NOT NULL, 
	encoder TEXT NOT NULL, 
	features BLOB NOT NULL, 
	CONSTRAINT pk_features PRIMARY KEY (digest, encoder)
);
CREATE TABLE few_shot_members (
	set_id INTEGER NOT NULL, 
	post_id TEXT NOT NULL, 
	CONSTRAINT pk_few_shot_members PRIMARY KEY (set_id, post_id), 
	CONSTRAINT fk_few_shot_members_post_id FOREIGN KEY(post_id) REFERENCES posts (id), 
	CONSTRAINT fk_few_shot_members_set_id FOREIGN KEY(set_id) REFERENCES few_shot_sets (id)
);
INSERT INTO "few_shot_members" VALUES(1,'labelled-8');
INSERT INTO "few_shot_members" VALUES(1,'labelled-23');
INSERT INTO "few_shot_members" VALUES(1,'labelled-14');
INSERT INTO "few_shot_members" VALUES(1,'labelled-4');
INSERT INTO "few_shot_members" VALUES(1,'labelled-5');
INSERT INTO "few_shot_members" VALUES(1,'labelled-0');
INSERT INTO "few_shot_members" VALUES(1,'labelled-17');
INSERT INTO "few_shot_members" VALUES(1,'labelled-21');
INSERT INTO "few_shot_members" VALUES(1,'labelled-18');
INSERT INTO "few_shot_members" VALUES(1,'labelled-13');
INSERT INTO "few_shot_members" VALUES(1,'labelled-20');
INSERT INTO "few_shot_members" VALUES(1,'labelled-16');
INSERT INTO "few_shot_members" VALUES(1,'labelled-12');
INSERT INTO "few_shot_members" VALUES(1,'labelled-19');
INSERT INTO "few_shot_members" VALUES(1,'labelled-22');
INSERT INTO "few_shot_members" VALUES(1,'labelled-6');
INSERT INTO "few_shot_members" VALUES(1,'labelled-1');
INSERT INTO "few_shot_members" VALUES(1,'labelled-15');
INSERT INTO "few_shot_members" VALUES(1,'labelled-11');
INSERT INTO "few_shot_members" VALUES(1,'labelled-3');
INSERT INTO "few_shot_members" VALUES(1,'labelled-9');
INSERT INTO "few_shot_members" VALUES(1,'labelled-7');
INSERT INTO "few_shot_members" VALUES(1,'labelled-2');
INSERT INTO "few_shot_members" VALUES(1,'labelled-10');
CREATE TABLE few_shot_sets (
	id INTEGER NOT NULL, 
	quotas JSON NOT NULL, 
	seed INTEGER NOT NULL, 
	with_dev BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_few_shot_sets PRIMARY KEY (id)
);
INSERT INTO "few_shot_sets" VALUES(1,'{"POS": 6, "NEU": 6, "NEG": 6, "NEU+POS": 6, "NEG+POS": 6, "NEG+NEU": 6, "NEG+NEU+POS": 6}',0,0,'2027-01-02 16:12:53.958933');
CREATE TABLE label_revisions (
	id INTEGER NOT NULL, 
	post_id TEXT NOT NULL, 
	source TEXT NOT NULL, 
	task TEXT, 
	status TEXT NOT NULL, 
	aspects JSON NOT NULL, 
	annotator TEXT, 
	labelled_at DATETIME, 
	seconds_spent FLOAT, 
	submitted JSON, 
	shown JSON, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_label_revisions PRIMARY KEY (id), 
	CONSTRAINT fk_label_revisions_post_id FOREIGN KEY(post_id) REFERENCES posts (id)
);
INSERT INTO "label_revisions" VALUES(1,'labelled-0','import:1',NULL,'label','[[8, 13, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950025');
INSERT INTO "label_revisions" VALUES(2,'labelled-1','import:1',NULL,'label','[[8, 12, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950031');
INSERT INTO "label_revisions" VALUES(3,'labelled-2','import:1',NULL,'label','[[8, 12, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950032');
INSERT INTO "label_revisions" VALUES(4,'labelled-3','import:1',NULL,'label','[[8, 12, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950032');
INSERT INTO "label_revisions" VALUES(5,'labelled-4','import:1',NULL,'label','[[8, 13, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950034');
INSERT INTO "label_revisions" VALUES(6,'labelled-5','import:1',NULL,'label','[[8, 16, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950035');
INSERT INTO "label_revisions" VALUES(7,'labelled-6','import:1',NULL,'label','[[8, 13, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950036');
INSERT INTO "label_revisions" VALUES(8,'labelled-7','import:1',NULL,'label','[[8, 12, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950036');
INSERT INTO "label_revisions" VALUES(9,'labelled-8','import:1',NULL,'label','[[8, 12, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950037');
INSERT INTO "label_revisions" VALUES(10,'labelled-9','import:1',NULL,'label','[[8, 12, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950037');
INSERT INTO "label_revisions" VALUES(11,'labelled-10','import:1',NULL,'label','[[8, 13, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950038');
INSERT INTO "label_revisions" VALUES(12,'labelled-11','import:1',NULL,'label','[[8, 16, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950038');
INSERT INTO "label_revisions" VALUES(13,'labelled-12','import:1',NULL,'label','[[7, 12, "NEU"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950038');
INSERT INTO "label_revisions" VALUES(14,'labelled-13','import:1',NULL,'label','[[7, 11, "NEU"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950039');
INSERT INTO "label_revisions" VALUES(15,'labelled-14','import:1',NULL,'label','[[7, 11, "NEU"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950039');
INSERT INTO "label_revisions" VALUES(16,'labelled-15','import:1',NULL,'label','[[7, 11, "NEU"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950039');
INSERT INTO "label_revisions" VALUES(17,'labelled-16','import:1',NULL,'label','[[7, 12, "NEU"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950040');
INSERT INTO "label_revisions" VALUES(18,'labelled-17','import:1',NULL,'label','[[7, 15, "NEU"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950040');
INSERT INTO "label_revisions" VALUES(19,'labelled-18','import:1',NULL,'label','[[5, 10, "POS"], [20, 25, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950040');
INSERT INTO "label_revisions" VALUES(20,'labelled-19','import:1',NULL,'label','[[5, 9, "POS"], [19, 24, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950040');
INSERT INTO "label_revisions" VALUES(21,'labelled-20','import:1',NULL,'label','[[5, 9, "POS"], [19, 24, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950041');
INSERT INTO "label_revisions" VALUES(22,'labelled-21','import:1',NULL,'label','[[5, 9, "POS"], [19, 24, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950041');
INSERT INTO "label_revisions" VALUES(23,'labelled-22','import:1',NULL,'label','[[5, 10, "POS"], [20, 25, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950041');
INSERT INTO "label_revisions" VALUES(24,'labelled-23','import:1',NULL,'label','[[5, 13, "POS"], [23, 28, "NEG"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950042');
INSERT INTO "label_revisions" VALUES(25,'labelled-24','import:1',NULL,'label','[]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950042');
INSERT INTO "label_revisions" VALUES(26,'labelled-25','import:1',NULL,'label','[]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950042');
INSERT INTO "label_revisions" VALUES(27,'labelled-26','import:1',NULL,'label','[]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950043');
INSERT INTO "label_revisions" VALUES(28,'labelled-27','import:1',NULL,'label','[]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.950043');
INSERT INTO "label_revisions" VALUES(29,'e7b6c0c50e3ee93e','import:1',NULL,'label','[[8, 13, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.956105');
INSERT INTO "label_revisions" VALUES(30,'440452d76910634e','import:1',NULL,'label','[[8, 12, "POS"]]',NULL,NULL,NULL,NULL,NULL,'2027-01-02 16:12:53.956109');
CREATE TABLE models (
	version INTEGER NOT NULL, 
	has_weights BOOLEAN NOT NULL, 
	active BOOLEAN NOT NULL, 
	by_loop BOOLEAN NOT NULL, 
	set_id INTEGER, 
	revision_ids JSON NOT NULL, 
	last_revision_id INTEGER NOT NULL, 
	settings JSON NOT NULL, 
	dev_scores JSON, 
	seconds FLOAT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_models PRIMARY KEY (version), 
	CONSTRAINT fk_models_set_id FOREIGN KEY(set_id) REFERENCES few_shot_sets (id)
);
INSERT INTO "models" VALUES(0,0,0,0,NULL,'[]',0,'{}',NULL,0.0,'2027-01-02 16:12:53.931691');
INSERT INTO "models" VALUES(1,1,1,0,1,'[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24]',30,'{"backbone": "backbone", "decoder_layers": 2, "image_encoder": "microsoft/resnet-50", "image_slots": 4, "captioner": "HuggingFaceTB/SmolVLM-256M-Instruct", "captions": true, "prompt": true, "aspect_prompt": true, "sentiment_prompt": "auto", "multitask": true, "encode_prompt": false, "device": "auto", "task": "jmasa", "teachers": {"enabled": false, "tagger": "FacebookAI/roberta-base", "entity_tagger": "dslim/bert-base-NER", "sentiment": "google/flan-t5-large", "pool_size": 2000}, "epochs": 40, "max_steps": 800, "batch_size": 8, "learning_rate": 0.002, "count_loss_weight": 0.1, "seed": 0, "recipe": "full"}','{"posts": 2, "precision": 50.0, "recall": 100.0, "f1": 66.67, "span_f1": 66.67, "accuracy": null}',1.3,'2027-01-02 16:12:55.220146');
CREATE TABLE posts (
	position INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	text TEXT NOT NULL, 
	image TEXT, 
	picture_path TEXT, 
	caption TEXT, 
	role TEXT NOT NULL, 
	content_key TEXT NOT NULL, 
	text_key TEXT NOT NULL, spans JSON, 
	CONSTRAINT pk_posts PRIMARY KEY (position), 
	CONSTRAINT fk_posts_text_key FOREIGN KEY(text_key) REFERENCES text_groups ("key"), 
	CONSTRAINT uq_posts_id UNIQUE (id)
);
INSERT INTO "posts" VALUES(1,'labelled-0','we love Paris',NULL,NULL,'good night','train','252877419cfdd5f4','9911025b83cc55de',NULL);
INSERT INTO "posts" VALUES(2,'labelled-1','we love Oslo',NULL,NULL,'good night','train','db431cc0f61db65c','53855445ecfaef0a',NULL);
INSERT INTO "posts" VALUES(3,'labelled-2','we love Rome',NULL,NULL,'good night','train','31085a9705cb15c3','b764f32bd75d6525',NULL);
INSERT INTO "posts" VALUES(4,'labelled-3','we love Lima',NULL,NULL,'good night','train','123418dfac827211','3a3f66bdf0a6e532',NULL);
INSERT INTO "posts" VALUES(5,'labelled-4','we love Cairo',NULL,NULL,'good night','train','8b37b38020606330','e13b7ca2e9786cf2',NULL);
INSERT INTO "posts" VALUES(6,'labelled-5','we love New York',NULL,NULL,'good night','train','c9a864a9d016fe1d','bb5bf978db6495f8',NULL);
INSERT INTO "posts" VALUES(7,'labelled-6','we hate Paris',NULL,NULL,'good night','train','6553f5c5347aea4a','e6add6a4c8d9f29b',NULL);
INSERT INTO "posts" VALUES(8,'labelled-7','we hate Oslo',NULL,NULL,'good night','train','2b20d0a2c8bebfc9','cd76137798077a0f',NULL);
INSERT INTO "posts" VALUES(9,'labelled-8','we hate Rome',NULL,NULL,'good night','train','e789a6af671f9c4d','d5322eea52fb9148',NULL);
INSERT INTO "posts" VALUES(10,'labelled-9','we hate Lima',NULL,NULL,'good night','train','77f54b6bf8ae9370','40aa78983272999b',NULL);
INSERT INTO "posts" VALUES(11,'labelled-10','we hate Cairo',NULL,NULL,'good night','train','981cb096dfd19895','d8308d9c2cf3f281',NULL);
INSERT INTO "posts" VALUES(12,'labelled-11','we hate New York',NULL,NULL,'good night','train','2055b3c0fad6596d','6a525f13d56dfec6',NULL);
INSERT INTO "posts" VALUES(13,'labelled-12','off to Paris',NULL,NULL,'good night','train','30da97309242dee3','ea088b97462a006a',NULL);
INSERT INTO "posts" VALUES(14,'labelled-13','off to Oslo',NULL,NULL,'good night','train','8a0168b916a93413','baf0f431a481be4a',NULL);
INSERT INTO "posts" VALUES(15,'labelled-14','off to Rome',NULL,NULL,'good night','train','35a7294e625e18bd','b71e3a2ce552554c',NULL);
INSERT INTO "posts" VALUES(16,'labelled-15','off to Lima',NULL,NULL,'good night','train','7fd96401b31ab0b5','dd6d4d3420ca83cf',NULL);
INSERT INTO "posts" VALUES(17,'labelled-16','off to Cairo',NULL,NULL,'good night','train','8388372d86a5f645','c0cc9f27b88d1731',NULL);
INSERT INTO "posts" VALUES(18,'labelled-17','off to New York',NULL,NULL,'good night','train','90bd1a6bdbd33eea','f62fdd2046445c90',NULL);
INSERT INTO "posts" VALUES(19,'labelled-18','love Paris but hate Leeds',NULL,NULL,'good night','train','d7383bdbebcb8534','a4cec88a4c378d06',NULL);
INSERT INTO "posts" VALUES(20,'labelled-19','love Oslo but hate Leeds',NULL,NULL,'good night','train','e04dfb19111e8c66','f0fa90ca34228bb9',NULL);
INSERT INTO "posts" VALUES(21,'labelled-20','love Rome but hate Leeds',NULL,NULL,'good night','train','bfefbd5b69a88037','479b70454abbdc99',NULL);
INSERT INTO "posts" VALUES(22,'labelled-21','love Lima but hate Leeds',NULL,NULL,'good night','train','f7aac47740dc43ca','4b1fa6a89887ecde',NULL);
INSERT INTO "posts" VALUES(23,'labelled-22','love Cairo but hate Leeds',NULL,NULL,'good night','train','be9fd9d5cad6eaea','147584fc00699537',NULL);
INSERT INTO "posts" VALUES(24,'labelled-23','love New York but hate Leeds',NULL,NULL,'good night','train','4a8eb6c1ca8660dd','57e2c6a55796c221',NULL);
INSERT INTO "posts" VALUES(25,'labelled-24','good morning',NULL,NULL,'good night','train','d50cfc4f32cfff9b','9b46cb02a5a3ede7',NULL);
INSERT INTO "posts" VALUES(26,'labelled-25','good night',NULL,NULL,'good night','train','2b703231751a210d','3633387d9c39b8e4',NULL);
INSERT INTO "posts" VALUES(27,'labelled-26','we are off',NULL,NULL,'good night','train','5d25ebcd7f66bfa3','8aab177cc58cade3',NULL);
INSERT INTO "posts" VALUES(28,'labelled-27','nothing today',NULL,NULL,'good night','train','e636de101ba4cb0d','1936fc557d40999b',NULL);
INSERT INTO "posts" VALUES(29,'pool-0','we love Paris day 0',NULL,NULL,NULL,'train','66d0818f26bfc1aa','1fead8a01f61d4c7',NULL);
INSERT INTO "posts" VALUES(30,'pool-1','we hate Oslo day 1',NULL,NULL,NULL,'train','5368eb569636bf42','5621c5b6230a9c14',NULL);
INSERT INTO "posts" VALUES(31,'pool-2','off to Rome day 2',NULL,NULL,NULL,'train','03eae9a7d5ec42d4','eac0f3d6a5e3a9af',NULL);
INSERT INTO "posts" VALUES(32,'pool-3','hate love Lima day 3',NULL,NULL,NULL,'train','a2d1754793d1f035','ce7de4a01855b5af',NULL);
INSERT INTO "posts" VALUES(33,'pool-4','we see Cairo day 4',NULL,NULL,NULL,'train','fe522b92414b35e2','2c6af266cdc90d90',NULL);
INSERT INTO "posts" VALUES(34,'pool-5','we love New York day 5',NULL,NULL,NULL,'train','c952fc9e2381a325','1bff0fd6014c843e',NULL);
INSERT INTO "posts" VALUES(35,'e7b6c0c50e3ee93e','we love Paris we',NULL,NULL,NULL,'dev','e7b6c0c50e3ee93e','be5424e6002ec570',NULL);
INSERT INTO "posts" VALUES(36,'440452d76910634e','we love Oslo we',NULL,NULL,NULL,'dev','440452d76910634e','582c76763b96e552',NULL);
CREATE TABLE predictions (
	model_version INTEGER NOT NULL, 
	post_id TEXT NOT NULL, 
	aspects JSON NOT NULL, 
	delta FLOAT, 
	combination TEXT NOT NULL, 
	CONSTRAINT pk_predictions PRIMARY KEY (model_version, post_id), 
	CONSTRAINT fk_predictions_model_version FOREIGN KEY(model_version) REFERENCES models (version), 
	CONSTRAINT fk_predictions_post_id FOREIGN KEY(post_id) REFERENCES posts (id)
);
INSERT INTO "predictions" VALUES(1,'pool-5','[[8, 16, {"POS": 0.9994850158691406, "NEU": 0.00017298840975854546, "NEG": 0.0003419423010200262}, 1.0], [17, 20, {"POS": 0.0006643636152148247, "NEU": 4.7366316721308976e-05, "NEG": 0.9992882609367371}, 0.7625160217285156], [21, 22, {"POS": 0.05778435617685318, "NEU": 0.0006736897048540413, "NEG": 0.9415419697761536}, 0.9983491897583008]]',8.83757629257161170244e-01,'NEG+POS');
INSERT INTO "predictions" VALUES(1,'pool-0','[[8, 13, {"POS": 0.999774158000946, "NEU": 0.0001398119202349335, "NEG": 8.610679651610553e-05}, 0.9999806880950928], [18, 19, {"POS": 0.02647431567311287, "NEU": 0.0011597825214266777, "NEG": 0.9723658561706543}, 0.8223185539245605]]',9.45891494862735271453e-01,'NEG+POS');
INSERT INTO "predictions" VALUES(1,'pool-4','[[3, 6, {"POS": 0.1893749088048935, "NEU": 7.979757356224582e-05, "NEG": 0.8105452656745911}, 0.9716470241546631], [13, 16, {"POS": 0.0006665224209427834, "NEU": 1.0573837244010065e-05, "NEG": 0.9993228912353516}, 0.7023149728775024], [17, 18, {"POS": 0.001752261072397232, "NEU": 5.6946726544993e-05, "NEG": 0.9981908202171326}, 0.9996337890625]]',6.21170328922744374722e-01,'NEG');
INSERT INTO "predictions" VALUES(1,'pool-1','[[8, 12, {"POS": 0.0002706022060010582, "NEU": 6.737468538631219e-06, "NEG": 0.9997226595878601}, 0.9992879033088684], [17, 18, {"POS": 0.0002528997720219195, "NEU": 5.31026353201014e-06, "NEG": 0.9997417330741882}, 0.9999309778213501]]',9.99452056644258846063e-01,'NEG');
INSERT INTO "predictions" VALUES(1,'pool-3','[[10, 14, {"POS": 0.9975119829177856, "NEU": 0.0024548738729208708, "NEG": 3.312475746497512e-05}, 0.9999985694885254], [19, 20, {"POS": 0.004745997954159975, "NEU": 0.00023566021991427988, "NEG": 0.9950183629989624}, 0.9339250326156616]]',9.90272386217839084565e-01,'NEG+POS');
INSERT INTO "predictions" VALUES(1,'pool-2','[[7, 15, {"POS": 0.0031564522068947554, "NEU": 0.9948262572288513, "NEG": 0.0020173087250441313}, 0.9659863710403442]]',9.91669823182746767997e-01,'NEU');
CREATE TABLE rankings (
	link_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	model_version INTEGER, 
	post_ids JSON NOT NULL, 
	CONSTRAINT pk_rankings PRIMARY KEY (link_id), 
	CONSTRAINT fk_rankings_link_id FOREIGN KEY(link_id) REFERENCES studio_links (id), 
	CONSTRAINT fk_rankings_model_version FOREIGN KEY(model_version) REFERENCES models (version)
);
CREATE TABLE studio_links (
	id INTEGER NOT NULL, 
	active BOOLEAN NOT NULL, 
	url TEXT NOT NULL, 
	project_id INTEGER NOT NULL, 
	project_created_at TEXT NOT NULL, 
	private BOOLEAN NOT NULL, 
	label_names JSON NOT NULL, 
	pulled_until TEXT, 
	CONSTRAINT pk_studio_links PRIMARY KEY (id)
);
CREATE TABLE studio_tasks (
	link_id INTEGER NOT NULL, 
	task_id INTEGER NOT NULL, 
	post_id TEXT, 
	reason TEXT, 
	annotations INTEGER NOT NULL, 
	skips INTEGER NOT NULL, 
	CONSTRAINT pk_studio_tasks PRIMARY KEY (link_id, task_id), 
	CONSTRAINT fk_studio_tasks_link_id FOREIGN KEY(link_id) REFERENCES studio_links (id), 
	CONSTRAINT fk_studio_tasks_post_id FOREIGN KEY(post_id) REFERENCES posts (id)
);
CREATE TABLE text_groups (
	"key" TEXT NOT NULL, 
	role TEXT NOT NULL, 
	held_out BOOLEAN NOT NULL, 
	CONSTRAINT pk_text_groups PRIMARY KEY ("key")
);
INSERT INTO "text_groups" VALUES('9911025b83cc55de','train',0);
INSERT INTO "text_groups" VALUES('53855445ecfaef0a','train',0);
INSERT INTO "text_groups" VALUES('b764f32bd75d6525','train',0);
INSERT INTO "text_groups" VALUES('3a3f66bdf0a6e532','train',0);
INSERT INTO "text_groups" VALUES('e13b7ca2e9786cf2','train',0);
INSERT INTO "text_groups" VALUES('bb5bf978db6495f8','train',0);
INSERT INTO "text_groups" VALUES('e6add6a4c8d9f29b','train',0);
INSERT INTO "text_groups" VALUES('cd76137798077a0f','train',0);
INSERT INTO "text_groups" VALUES('d5322eea52fb9148','train',0);
INSERT INTO "text_groups" VALUES('40aa78983272999b','train',0);
INSERT INTO "text_groups" VALUES('d8308d9c2cf3f281','train',0);
INSERT INTO "text_groups" VALUES('6a525f13d56dfec6','train',0);
INSERT INTO "text_groups" VALUES('ea088b97462a006a','train',0);
INSERT INTO "text_groups" VALUES('baf0f431a481be4a','train',0);
INSERT INTO "text_groups" VALUES('b71e3a2ce552554c','train',0);
INSERT INTO "text_groups" VALUES('dd6d4d3420ca83cf','train',0);
INSERT INTO "text_groups" VALUES('c0cc9f27b88d1731','train',0);
INSERT INTO "text_groups" VALUES('f62fdd2046445c90','train',0);
INSERT INTO "text_groups" VALUES('a4cec88a4c378d06','train',0);
INSERT INTO "text_groups" VALUES('f0fa90ca34228bb9','train',0);
INSERT INTO "text_groups" VALUES('479b70454abbdc99','train',0);
INSERT INTO "text_groups" VALUES('4b1fa6a89887ecde','train',0);
INSERT INTO "text_groups" VALUES('147584fc00699537','train',0);
INSERT INTO "text_groups" VALUES('57e2c6a55796c221','train',0);
INSERT INTO "text_groups" VALUES('9b46cb02a5a3ede7','train',0);
INSERT INTO "text_groups" VALUES('3633387d9c39b8e4','train',0);
INSERT INTO "text_groups" VALUES('8aab177cc58cade3','train',0);
INSERT INTO "text_groups" VALUES('1936fc557d40999b','train',0);
INSERT INTO "text_groups" VALUES('1fead8a01f61d4c7','train',0);
INSERT INTO "text_groups" VALUES('5621c5b6230a9c14','train',0);
INSERT INTO "text_groups" VALUES('eac0f3d6a5e3a9af','train',0);
INSERT INTO "text_groups" VALUES('ce7de4a01855b5af','train',0);
INSERT INTO "text_groups" VALUES('2c6af266cdc90d90','train',0);
INSERT INTO "text_groups" VALUES('1bff0fd6014c843e','train',0);
INSERT INTO "text_groups" VALUES('be5424e6002ec570','dev',1);
INSERT INTO "text_groups" VALUES('582c76763b96e552','dev',1);
CREATE INDEX ix_posts_content_key ON posts (content_key);
CREATE INDEX ix_label_revisions_post_id ON label_revisions (post_id);
CREATE INDEX ix_label_revisions_task ON label_revisions (task);
CREATE INDEX ix_predictions_post_id ON predictions (post_id);
CREATE INDEX ix_studio_tasks_post_id ON studio_tasks (post_id);
COMMIT;
