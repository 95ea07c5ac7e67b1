CREATE TABLE "audit" (
	"id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "audit_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"actor" text NOT NULL,
	"action" text NOT NULL,
	"target" text COLLATE "C",
	"detail" jsonb
);
--> statement-breakpoint
CREATE TABLE "control" (
	"id" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"paused" boolean DEFAULT false NOT NULL,
	"next_send_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "history" (
	"id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "history_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"notification_id" text COLLATE "C" NOT NULL,
	"action" text NOT NULL,
	"by" text,
	"detail" text,
	"address" text,
	"event" text,
	"raw" "bytea",
	"fingerprint" text
);
--> statement-breakpoint
CREATE TABLE "idempotency_keys" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"order_id" text COLLATE "C" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "job_items" (
	"job_id" uuid NOT NULL,
	"position" integer NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"revision" integer NOT NULL,
	CONSTRAINT "job_items_job_id_position_pk" PRIMARY KEY("job_id","position")
);
--> statement-breakpoint
CREATE TABLE "jobs" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"finished_at" timestamp (3) with time zone,
	"action" text NOT NULL,
	"state" text DEFAULT 'running' NOT NULL,
	"by" text NOT NULL,
	"note" text,
	"named" boolean NOT NULL,
	"per_second" double precision NOT NULL,
	"matched" integer DEFAULT 0 NOT NULL,
	"skipped" integer DEFAULT 0 NOT NULL,
	"done" integer DEFAULT 0 NOT NULL,
	"passed_by" integer DEFAULT 0 NOT NULL,
	"last_batch" integer DEFAULT 0 NOT NULL,
	"last_batch_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"due_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "notifications" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"order_id" text COLLATE "C",
	"type" text,
	"reference" text COLLATE "C",
	"recipient" text,
	"recipient_key" text COLLATE "C",
	"fingerprint" text,
	"event" text,
	"raw" "bytea"
);
--> statement-breakpoint
CREATE TABLE "orders" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"corrected_email" text,
	"erased_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "outbox" (
	"id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "outbox_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"due_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"notification_id" text COLLATE "C" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "processed_ids" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE "receipts" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"sent_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"claimed_at" timestamp (3) with time zone,
	"attempts" integer NOT NULL,
	"recipient" text,
	"subject" text,
	"smtp_response" text
);
--> statement-breakpoint
CREATE TABLE "resend_keys" (
	"notification_id" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"resend_id" text COLLATE "C" NOT NULL,
	"fingerprint" text NOT NULL,
	CONSTRAINT "resend_keys_notification_id_key_pk" PRIMARY KEY("notification_id","key")
);
--> statement-breakpoint
CREATE TABLE "retention_holds" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"due_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "retention_mark" (
	"id" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	"notification_id" text COLLATE "C" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "suspects" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"worker_id" uuid NOT NULL,
	"convicted" boolean DEFAULT false NOT NULL
);
--> statement-breakpoint
CREATE TABLE "tallies" (
	"minute" timestamp (3) with time zone NOT NULL,
	"writer" integer NOT NULL,
	"sent" integer DEFAULT 0 NOT NULL,
	"failed" integer DEFAULT 0 NOT NULL,
	CONSTRAINT "tallies_minute_writer_pk" PRIMARY KEY("minute","writer")
);
--> statement-breakpoint
CREATE TABLE "unsent" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"arrival" bigint GENERATED ALWAYS AS IDENTITY (sequence name "unsent_arrival_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"occurred_at" timestamp (3) with time zone,
	"due_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"revision" integer DEFAULT 0 NOT NULL,
	"attempts" integer DEFAULT 0 NOT NULL,
	"retries" integer DEFAULT 0 NOT NULL,
	"erased" boolean DEFAULT false NOT NULL,
	"state" text DEFAULT 'queued' NOT NULL,
	"digest" text,
	"claim_token" uuid,
	"claimed_by" uuid,
	"claimed_at" timestamp (3) with time zone,
	"on_doubt" text,
	"resent_as" text,
	"subject" text,
	"reason" text,
	"cause_group" text,
	"last_error" text
);
--> statement-breakpoint
CREATE TABLE "workers" (
	"id" uuid PRIMARY KEY NOT NULL,
	"started_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"seen_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"report" jsonb NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX "history_notification" ON "history" USING btree ("notification_id","fingerprint");--> statement-breakpoint
CREATE INDEX "history_personal" ON "history" USING btree ("id") WHERE ("history"."address" is not null or "history"."event" is not null or "history"."raw" is not null or ("history"."by" is not null and "history"."detail" is not null));--> statement-breakpoint
CREATE INDEX "jobs_created" ON "jobs" USING btree ("created_at","id");--> statement-breakpoint
CREATE INDEX "jobs_running" ON "jobs" USING btree ("id") WHERE "jobs"."state" = 'running';--> statement-breakpoint
CREATE INDEX "notifications_created" ON "notifications" USING btree ("created_at","id");--> statement-breakpoint
CREATE INDEX "notifications_recipient" ON "notifications" USING btree ("recipient_key");--> statement-breakpoint
CREATE INDEX "notifications_reference" ON "notifications" USING btree (left("reference", 100)) WHERE "notifications"."reference" is not null;--> statement-breakpoint
CREATE INDEX "notifications_type" ON "notifications" USING btree ("type","created_at","id") WHERE "notifications"."type" <> 'order.confirmed';--> statement-breakpoint
CREATE INDEX "notifications_raw" ON "notifications" USING btree ("id") WHERE "notifications"."raw" is not null;--> statement-breakpoint
CREATE INDEX "orders_corrected" ON "orders" USING btree ("id") WHERE "orders"."corrected_email" is not null;--> statement-breakpoint
CREATE INDEX "outbox_due" ON "outbox" USING btree ("due_at");--> statement-breakpoint
CREATE INDEX "retention_holds_due" ON "retention_holds" USING btree ("due_at");--> statement-breakpoint
CREATE INDEX "unsent_work_list" ON "unsent" USING btree ("created_at","id") WHERE "unsent"."reason" is not null;--> statement-breakpoint
CREATE INDEX "unsent_cause" ON "unsent" USING btree ("cause_group","created_at","id") WHERE "unsent"."reason" is not null;