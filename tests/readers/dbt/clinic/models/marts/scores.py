def model(dbt, session):
    return dbt.ref("visits").project("visit_id, cost * 2 as score")
