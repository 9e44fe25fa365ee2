{# What rowcall asks of a warehouse through dbt. Each question is a test of its own, so that one error spoils no other. #}

{% macro ask(id, question, arguments) %}
    {% if execute %}
        {% do print('ROWCALL_MARK' ~ tojson([id, question(**fromjson(arguments))])) %}
    {% endif %}
    select * from (select 1 as one) as nothing where 1 = 0
{% endmacro %}

{% macro exist(relations) %}
    {% set found = [] %}
    {% for relation in relations %}
        {% do found.append(adapter.get_relation(relation.database, relation.schema, relation.identifier) is not none) %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}

{% macro shape(name, relation) %}
    {% set columns = [] %}
    {% for column in adapter.get_columns_in_relation(adapter.get_relation(**relation)) %}
        {% do columns.append([column.name, column.data_type]) %}
    {% endfor %}
    {{ return({'rows': count_of('select * from ' ~ name), 'columns': columns}) }}
{% endmacro %}

{% macro failing(rows, tested, order, most, longest) %}
    {{ return({
        'failing_rows': count_of(rows),
        'total_rows': count_of(tested) if tested else none,
        'table': first_of(rows, order, most, longest),
    }) }}
{% endmacro %}

{# The head's failing rows against the base's: by `key` and `tested` if both have the key, else by all that both have. #}
{% macro compared(rows, base, key, tested, most, longest) %}
    {% set in_base = get_columns_in_query(base ~ '\n') %}
    {% set common = get_columns_in_query(rows ~ '\n') | select('in', in_base) | list %}
    {% set names = among(common, key + tested) if key and among(common, key) | length == key | length else common %}
    {% set parts, booleans = [], [] %}
    {% if target.type == 'redshift' %}
        {% for column in adapter.get_column_schema_from_query(get_empty_subquery_sql(rows ~ '\n')) %}
            {% do booleans.append(column.name) if column.dtype | lower in ['bool', 'boolean'] %}
        {% endfor %}
    {% endif %}
    {% for name in names %}
        {% do parts.append('coalesce(' ~ as_text('side.' ~ adapter.quote(name), name in booleans) ~ ", '(null)')") %}
        {% do parts.append("'|'") %}
    {% endfor %}
    {% set new %}
        select side.* from ({{ rows }}
        ) as side
        left join (select distinct {{ dbt.concat(parts) }} as rowcall_known from ({{ base }}
        ) as side) as known on rowcall_known = {{ dbt.concat(parts) }}
        where rowcall_known is null
    {% endset %}
    {{ return({'failing_rows': count_of(base), 'new_rows': count_of(new), 'table': first_of(new, key + tested, most, longest)}) }}
{% endmacro %}

{# BigQuery casts no array or struct to text. Redshift casts no boolean, and its `text` ends at 256 bytes. #}
{% macro as_text(value, is_boolean) %}
    {% if target.type == 'bigquery' %}
        {{ return("format('%t', " ~ value ~ ')') }}
    {% endif %}
    {% set value = 'cast(' ~ value ~ ' as integer)' if is_boolean else value %}
    {{ return('cast(' ~ value ~ ' as ' ~ ('varchar(65535)' if target.type == 'redshift' else dbt.type_string()) ~ ')') }}
{% endmacro %}

{% macro drop_schemas(schemas) %}
    {% if execute %}
        {% for schema in fromjson(schemas) %}
            {% do adapter.drop_schema(api.Relation.create(database=schema[0], schema=schema[1])) %}
        {% endfor %}
        {% do print('ROWCALL_MARK' ~ tojson(['dropped', true])) %}
    {% endif %}
{% endmacro %}

{% macro count_of(query) %}
    {{ return(run_query('select count(*) as found from (' ~ query ~ '\n) as counted')[0][0] | int) }}
{% endmacro %}

{# The columns that have one of these names, in any case. #}
{% macro among(columns, names) %}
    {% set found = [] %}
    {% for name in names | unique %}
        {% for column in columns if column | lower == name | lower %}
            {% do found.append(column) %}
        {% endfor %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}

{% macro first_of(query, order, most, longest) %}
    {% set keys = [] %}
    {% for name in among(get_columns_in_query(query ~ '\n'), order) if order %}
        {% do keys.append(adapter.quote(name)) %}
    {% endfor %}
    {% set ordered = 'select * from (' ~ query ~ '\n) as failing order by ' ~ (keys | join(', ') or '1') %}
    {% set table = run_query(get_limit_subquery_sql(ordered, most)) %}
    {% set columns, rows = [], [] %}
    {% for name in table.column_names %}
        {% set values = table.columns[loop.index0] | reject('none') | list %}
        {% do columns.append({
            'name': name,
            'numeric': values | length > 0 and values[0] is number and values[0] is not boolean,
            'temporal': values | length > 0 and values[0].year is defined,
        }) %}
    {% endfor %}
    {% for row in table %}
        {% set cells = [] %}
        {% for value in row %}
            {% do cells.append(none if value is none else (value | string)[:longest]) %}
        {% endfor %}
        {% do rows.append(cells) %}
    {% endfor %}
    {{ return({'columns': columns, 'rows': rows}) }}
{% endmacro %}
