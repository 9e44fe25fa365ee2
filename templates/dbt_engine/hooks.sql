{# Runs only the hooks that rowcall has found to stay within their own relation. #}
{% macro run_hooks(hooks, inside_transaction=true) %}
    {% set allowed = fromjson(env_var('ROWCALL_HOOKS', '[]')) %}
    {% set kept = [] %}
    {% for hook in hooks if local_md5(hook.get('sql')) in allowed %}
        {% do kept.append(hook) %}
    {% endfor %}
    {{ dbt.run_hooks(kept, inside_transaction) }}
{% endmacro %}
