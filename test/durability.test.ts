import { confirmationId } from './support/orders.ts';
import { test } from './support/test.ts';

test.concurrent.for([
  ['off', 'on'],
  ['remote_apply', 'remote_apply'],
])('where synchronous_commit is %s by default, the service writes with %s', async (modes, { startSystem, expect }) => {
  const system = await startSystem({ services: [] });
  await system.sql(`
    alter database ${system.name} set synchronous_commit = ${modes[0]};
    create schema witness;
    create table witness.writes (relation text, mode text);
    create function witness.note() returns trigger language plpgsql as $$ begin
      insert into witness.writes values (tg_table_name, current_setting('synchronous_commit'));
      return null;
    end $$;
    do $$ declare name text; begin
      for name in select tablename from pg_tables where schemaname = 'public' loop
        execute format('create trigger note after insert or update or delete on %I execute function witness.note()', name);
      end loop;
    end $$`);
  expect(await system.sql('show synchronous_commit')).toEqual([{ synchronous_commit: modes[0] }]);

  await system.start('serve');
  const order = await system.placeOrder();
  await system.reaches(confirmationId(order), 'sent');
  await system.api.post(`/v1/orders/${order.id}/cancel`, {});
  await system.operator.post('/v1/pause', {});

  const seen = await system.sql(
    'select mode, array_agg(distinct relation) as relations from witness.writes group by 1',
  );
  expect(seen).toEqual([{ mode: modes[1], relations: expect.arrayContaining(['orders', 'outbox', 'processed_ids']) }]);
});
