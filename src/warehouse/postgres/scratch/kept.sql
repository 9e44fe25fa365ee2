-- Takes a pull request's stable names from the schemas that have them, and gives them to others.
-- It reads the setting `rowcall.request`. It answers with what stood in its way, and with the names that it took.
do $$
declare
  request json := current_setting('rowcall.request');
  main text := request->>'name';
  earlier oid[];
  obstacle text;
  item record;
  move record;
  definition text;
begin
  perform set_config('rowcall.obstacle', '', true), set_config('check_function_bodies', 'off', true);
  perform pg_advisory_xact_lock(hashtext(main));
  earlier := array(
    select oid from pg_namespace
    where (nspname = main or starts_with(nspname, main || '__')) and pg_has_role(nspowner, 'usage')
      and starts_with(obj_description(oid, 'pg_namespace'), request->>'kept_mark'));
  perform set_config('rowcall.replaced',
    to_json(array(select nspname from pg_namespace where oid = any(earlier) order by 1))::text, true);

  -- A lost connection makes the request come again.
  if exists (select from unnest(earlier) id where obj_description(id, 'pg_namespace') = request->>'new_mark') then
    return;
  end if;

  select reason into obstacle from (
    select 'a run that started later has kept its own' from unnest(earlier) id
    where obj_description(id, 'pg_namespace') collate "C" > request->>'new_mark'
    union all
    select format('the schema %I exists, and rowcall did not make it under this role', nspname)
    from pg_namespace join json_each_text(request->'moves') on value = nspname where oid <> all(earlier)
    union all
    select format('%s belongs to another role', c.oid::regclass)
    from pg_class c join pg_namespace n on n.oid = relnamespace where n.oid = any(earlier) and relowner <> nspowner
    union all
    select format('%s depends on what is in it', pg_describe_object(classid, objid, 0))
    from pg_depend, pg_identify_object_as_address(classid, objid, 0) dependent
    where deptype = 'n' and (refclassid, refobjid) in (
        select tableoid, oid from pg_class where relnamespace = any(earlier)
        union all select tableoid, oid from pg_type where typnamespace = any(earlier)
        union all select tableoid, oid from pg_proc where pronamespace = any(earlier))
      and not starts_with(ltrim(dependent.object_names[1], '"'), main)
  ) reasons (reason) limit 1;
  if obstacle is not null then
    perform set_config('rowcall.obstacle', obstacle, true);
    return;
  end if;

  -- They become this run's, to be dropped with the rest. A rename waits for no reader.
  for item in select oid, nspname from pg_namespace where oid = any(earlier) loop
    execute format('comment on schema %I is %L', item.nspname, request->>'run_mark');
    execute format('alter schema %I rename to %I', item.nspname, concat(request->>'prefix', 'o', item.oid));
  end loop;

  for move in select * from json_each_text(request->'moves') loop
    execute format('comment on schema %I is %L', move.key, request->>'new_mark');
    execute format('alter schema %I rename to %I', move.key, move.value);
  end loop;

  -- A function's body is text, which names the schemas as they were.
  for item in
    select p.oid from pg_proc p
    join pg_namespace n on n.oid = pronamespace join json_each_text(request->'moves') on value = nspname
    where prokind in ('f', 'p') and strpos(prosrc, request->>'prefix') > 0
  loop
    definition := pg_get_functiondef(item.oid);
    for move in select * from json_each_text(request->'moves') loop
      definition := replace(definition, quote_ident(move.key) || '.', quote_ident(move.value) || '.');
      definition := replace(definition, '"' || move.key || '".', quote_ident(move.value) || '.');
    end loop;
    execute definition;
  end loop;
end $$;
select current_setting('rowcall.obstacle'), current_setting('rowcall.replaced')
